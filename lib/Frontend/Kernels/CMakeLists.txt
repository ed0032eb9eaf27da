add_tilework_library(TileworkLinalgKernels
  Epilogue.cpp
  GemmKernel.cpp
  GemmVariant.cpp
  Group.cpp
  Kernels.cpp
  LoopTemporaries.cpp
  Member.cpp
  PlainKernel.cpp
  RowKernel.cpp
  Staging.cpp
  TileEmitter.cpp
  Views.cpp
  WideLoop.cpp

  DEPENDS TileworkCostModel TileworkForallToTW TileworkParser
  MLIR MLIRAffineUtils MLIRLinalgTransforms)
tilework_embed(TileworkLinalgKernels findGemmText ${CMAKE_CURRENT_SOURCE_DIR}/Gemm.mlir)
