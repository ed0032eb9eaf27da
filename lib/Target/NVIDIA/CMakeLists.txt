file(GLOB generations CONFIGURE_DEPENDS TWToNVVM/*/*.cpp)
add_tilework_library(TileworkNVIDIA
  Backend.cpp
  NVVMBuilder.cpp
  TWToNVVM/CancelToNVVM.cpp
  TWToNVVM/CheckSupported.cpp
  TWToNVVM/CheckedArrays.cpp
  TWToNVVM/ClusterSumToNVVM.cpp
  TWToNVVM/DeferredStore.cpp
  TWToNVVM/KernelLowering.cpp
  TWToNVVM/ProxyFences.cpp
  TWToNVVM/RingToNVVM.cpp
  TWToNVVM/RolesToNVVM.cpp
  TWToNVVM/SharedToNVVM.cpp
  TWToNVVM/StoreToNVVM.cpp
  TWToNVVM/StripWriter.cpp
  TWToNVVM/SubtilesToNVVM.cpp
  TWToNVVM/TWToNVVM.cpp
  TWToNVVM/TensorMaps.cpp
  TWToNVVM/VectorFill.cpp
  ToEmulator/BlackwellToEmulator.cpp
  ToEmulator/MmaTracking.cpp
  ToEmulator/NVVMToEmulator.cpp
  ToLLVM/DeviceToNVVM.cpp
  ToLLVM/TWNVToLLVM.cpp
  Toolchain/Assembly.cpp
  Toolchain/PtxFixes.cpp
  Toolchain/Ptxas.cpp
  Transforms/Allocate.cpp
  Transforms/Decisions.cpp
  Transforms/FirstStep.cpp
  Transforms/InstrumentKernels.cpp
  Transforms/KernelPlan.cpp
  Transforms/MmaWidths.cpp
  Transforms/OverlapEpilogue.cpp
  Transforms/PairRings.cpp
  Transforms/Prefetch.cpp
  Transforms/RegisterBudget.cpp
  Transforms/RingPlan.cpp
  Transforms/SharedMemoryBudget.cpp
  Transforms/Stagger.cpp
  Transforms/TensorMemoryPlan.cpp
  ${generations}

  DEPENDS TileworkNVDialect TileworkTarget ${CMAKE_DL_LIBS}
  MLIR MLIRGPUToNVVMTransforms MLIRNVVMTarget MLIRNVVMToLLVM MLIRNVVMToLLVMIRTranslation
       MLIRLLVMIRTransforms MLIRReconcileUnrealizedCasts
  LLVM NVPTX)
