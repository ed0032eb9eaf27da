add_tilework_library(TileworkConversionUtils
  CallBuilder.cpp
  HostCode.cpp
  Refusal.cpp
  RoundedDivision.cpp
  UpstreamToLLVM.cpp

  DEPENDS TileworkTransforms
  MLIR MLIRArithToLLVM MLIRArithTransforms MLIRComplexToLLVM MLIRControlFlowToLLVM MLIRFuncToLLVM
       MLIRIndexToLLVM MLIRMathToLLVM MLIRMemRefToLLVM MLIRSCFToControlFlow MLIRUBToLLVM
       MLIRVectorToLLVM)
