add_tilework_library(TileworkCompiler
  BackEndLimits.cpp
  BuildId.cpp
  CacheDirectory.cpp
  CacheEntry.cpp
  CachedKernel.cpp
  Executable.cpp
  HostObject.cpp
  HostUses.cpp
  Jit.cpp
  JitSymbols.cpp
  Program.cpp
  SharedLibrary.cpp
  Signature.cpp
  SourceNames.cpp

  DEPENDS TileworkEmulator TileworkPipelines
  MLIR MLIRExecutionEngine MLIRExecutionEngineUtils
  LLVM IRReader Linker OrcJIT Passes PerfJITEvents native)

add_dependencies(TileworkCompiler TileworkStandalone)
tilework_embed(TileworkCompiler findLibraryPart
  ${CMAKE_CURRENT_SOURCE_DIR}/Library.cpp.in ${CMAKE_CURRENT_SOURCE_DIR}/Library.h.in
  ${PROJECT_SOURCE_DIR}/lib/Runtime/Standalone.h
  ${PROJECT_BINARY_DIR}/lib/Runtime/libTileworkStandalone.a)
