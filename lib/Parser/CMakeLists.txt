add_tilework_library(TileworkParser
  Imports.cpp
  Parse.cpp

  DEPENDS TileworkDialect
  MLIR MLIRFuncDialect MLIRParser)

file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.mlir)
tilework_embed(TileworkParser findKernelText ${kernels})
