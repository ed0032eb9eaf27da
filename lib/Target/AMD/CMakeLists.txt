add_tilework_library(TileworkAMD
  Backend.cpp
  BufferLoads.cpp
  DeviceToROCDL.cpp
  PrepareCodeObject.cpp
  ROCDLToEmulator.cpp
  TWToROCDL.cpp
  DEPENDS TileworkTarget
  MLIR MLIRAMDGPUToROCDL MLIRGPUToROCDLTransforms MLIRReconcileUnrealizedCasts
       MLIRROCDLTarget MLIRROCDLToLLVMIRTranslation
  LLVM AMDGPU)
