add_tilework_library(TileworkSupport
  Chip.cpp
  IntBuilder.cpp
  TextLimits.cpp

  MLIR MLIRArithDialect MLIRGPUDialect MLIRSCFDialect)
