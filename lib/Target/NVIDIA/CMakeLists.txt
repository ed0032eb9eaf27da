add_tilework_library(TileworkNVIDIA
  Assembly.cpp
  Chip.cpp
  DeviceToNVVM.cpp
  InstrumentKernels.cpp
  KernelLowering.cpp
  KernelPlan.cpp
  MmaToNVVM.cpp
  NVVMToEmulator.cpp
  ProductTracking.cpp
  ReductionToNVVM.cpp
  RegisterBudget.cpp
  RingToNVVM.cpp
  SharedToNVVM.cpp
  StoreToNVVM.cpp
  TWNVToLLVM.cpp
  TWToNVVM.cpp
  TensorMaps.cpp

  DEPENDS TileworkConversion TileworkNVDialect ${CMAKE_DL_LIBS}
  MLIR MLIRGPUToNVVMTransforms MLIRMathTransforms MLIRTargetLLVM MLIRVectorTransforms
  LLVM NVPTX)
