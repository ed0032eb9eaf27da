add_tilework_library(TileworkScheduleToSCF
  ScheduleToSCF.cpp

  DEPENDS TileworkTransforms
  MLIR MLIRSCFTransforms)

add_tilework_library(TileworkConversion
  CallBuilder.cpp
  HostChecks.cpp
  HostToLLVM.cpp
  OutlineKernels.cpp
  TileToThread.cpp

  DEPENDS TileworkScheduleToSCF
  MLIR MLIRArithToLLVM MLIRArithTransforms MLIRControlFlowToLLVM MLIRFuncToLLVM
       MLIRFuncTransforms MLIRIndexToLLVM MLIRMathToLLVM MLIRMemRefToLLVM
       MLIRSCFToControlFlow MLIRUBToLLVM MLIRVectorToLLVM)
