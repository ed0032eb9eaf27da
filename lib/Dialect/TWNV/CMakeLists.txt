add_tilework_library(TileworkNVDialect
  TWNV.cpp

  DEPENDS TileworkDialect
  MLIR MLIRLLVMDialect)
