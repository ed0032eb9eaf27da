add_tilework_library(TileworkTransforms
  CheckKernels.cpp
  DeriveWaits.cpp
  ExpandWorkLoops.cpp
  InferMulticast.cpp
  Sources.cpp

  DEPENDS TileworkDialect
  MLIR MLIRPass)
