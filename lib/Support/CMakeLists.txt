add_tilework_library(TileworkSupport
  IntBuilder.cpp
  Nesting.cpp

  MLIR MLIRArithDialect MLIRGPUDialect MLIRSCFDialect)
