add_tilework_library(TileworkSupport
  IntBuilder.cpp
  TextLimits.cpp

  MLIR MLIRArithDialect MLIRGPUDialect MLIRSCFDialect)
