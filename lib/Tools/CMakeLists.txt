add_tilework_library(TileworkTools
  Compile.cpp
  HostArray.cpp
  Npy.cpp
  Opt.cpp
  Run.cpp
  ToolSupport.cpp

  DEPENDS TileworkCompiler
  MLIR MLIROptLib)
