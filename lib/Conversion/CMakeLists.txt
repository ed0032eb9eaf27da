add_tilework_library(TileworkScheduleToSCF
  DeviceScheduleBuilder.cpp
  ScheduleToSCF.cpp

  DEPENDS TileworkTransforms
  MLIR MLIRSCFTransforms)

add_tilework_library(TileworkConversion
  AccessToThread.cpp
  CallBuilder.cpp
  HostChecks.cpp
  HostToLLVM.cpp
  OutlineKernels.cpp
  RowScalesToThread.cpp
  RowsToThread.cpp
  SerializeLaunches.cpp
  TileToThread.cpp

  DEPENDS TileworkScheduleToSCF
  MLIR MLIRArithToLLVM MLIRArithTransforms MLIRControlFlowToLLVM MLIRFuncToLLVM
       MLIRFuncTransforms MLIRIndexToLLVM MLIRMathToLLVM MLIRMemRefToLLVM
       MLIRSCFToControlFlow MLIRUBToLLVM MLIRVectorToLLVM)
