add_tilework_library(TileworkCompiler
  Executable.cpp
  Imports.cpp
  Jit.cpp
  JitSymbols.cpp
  Parse.cpp
  Pipelines.cpp
  Program.cpp
  Registration.cpp
  Signature.cpp

  DEPENDS TileworkEmulator TileworkNVIDIA
  MLIR MLIRAffineToStandard MLIRBuiltinToLLVMIRTranslation MLIRExecutionEngine
       MLIRExecutionEngineUtils MLIRFuncInlinerExtension MLIRGPUToLLVMIRTranslation
       MLIRGPUTransforms MLIRLLVMIRTransforms MLIRLLVMToLLVMIRTranslation
       MLIRMemRefTransforms MLIRNVVMTarget MLIRNVVMToLLVM MLIRNVVMToLLVMIRTranslation
       MLIRParser MLIRReconcileUnrealizedCasts MLIRTransforms MLIRVectorToSCF
  LLVM IRReader Linker OrcJIT Passes PerfJITEvents native)
