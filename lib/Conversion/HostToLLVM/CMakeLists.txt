add_tilework_library(TileworkHostToLLVM
  HostChecks.cpp
  HostToLLVM.cpp
  OutlineKernels.cpp
  SerializeLaunches.cpp

  DEPENDS TileworkConversionUtils
  MLIR MLIRMathToLibm MLIRSCFToControlFlow)
