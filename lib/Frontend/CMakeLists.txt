add_subdirectory(Kernels)

# libTilework.so leaves this out, to keep the wheel small.
add_tilework_library(TileworkFrontend
  BufferFlow.cpp
  Bufferize.cpp
  FormKernels.cpp
  FreeTemporaries.cpp
  FuseLinalg.cpp
  HiddenDeviceCode.cpp
  MakeSignless.cpp
  Normalize.cpp
  Pipeline.cpp
  PlaceTemporaries.cpp
  Scalars.cpp
  TransformOps.cpp

  DEPENDS TileworkLinalgKernels
  MLIR MLIRAffineTransforms MLIRArithValueBoundsOpInterfaceImpl MLIRBufferizationPipelines
       MLIRComplexToStandard MLIRControlFlowTransforms MLIRGPUTransforms MLIRLinalgTransformOps
       MLIRMLProgramTransforms MLIRMemRefTransforms MLIRTensorInferTypeOpInterfaceImpl
       MLIRTensorTilingInterfaceImpl MLIRTensorTransforms MLIRTransformDialectTransforms
       MLIRVectorTransforms)
# With assertions, the transform dialect's headers call what only such a build of MLIR has.
if(NOT LLVM_ENABLE_ASSERTIONS)
  target_compile_definitions(TileworkFrontend PRIVATE NDEBUG)
endif()
