add_tilework_library(TileworkSupport
  IntBuilder.cpp

  MLIR MLIRArithDialect MLIRGPUDialect MLIRSCFDialect)
