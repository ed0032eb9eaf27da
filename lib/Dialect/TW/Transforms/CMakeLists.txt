add_tilework_library(TileworkTransforms
  CheckKernels.cpp
  CheckTarget.cpp
  DeriveWaits.cpp
  ExpandWorkLoops.cpp
  InferMulticast.cpp
  MarkWork.cpp
  RingBalance.cpp
  Sources.cpp

  DEPENDS TileworkDialect
  MLIR MLIRPass)
