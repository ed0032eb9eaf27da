add_tilework_library(TileworkTarget
  Common/ExpandDeviceOps.cpp
  Common/FinishedProducts.cpp
  Common/OpEmulator.cpp
  Common/Reductions.cpp
  Common/TileThreads.cpp
  Common/Toolchain.cpp
  DEPENDS TileworkConversion
  MLIR MLIRMathTransforms MLIRTargetLLVM MLIRVectorTransforms)

add_subdirectory(NVIDIA)
if(TILEWORK_ENABLE_AMD)
  add_subdirectory(AMD)
endif()
