add_tilework_library(TileworkForallToTW
  ForallToTW.cpp

  DEPENDS TileworkConversionUtils
  MLIR MLIRFuncDialect MLIRPass MLIRSCFTransforms)
