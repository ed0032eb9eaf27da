add_tilework_library(TileworkTools
  Compile.cpp
  HostArray.cpp
  KernelArguments.cpp
  LspServer.cpp
  Npy.cpp
  Opt.cpp
  Run.cpp
  Schedule.cpp
  ScheduleFlags.cpp
  ScheduleOutput.cpp
  ToolSupport.cpp
  TraceFile.cpp
  Trials.cpp

  DEPENDS TileworkChecker
  MLIR MLIRLinalgTransforms MLIRLspServerLib MLIROptLib MLIRSCFToControlFlow
  LLVM SupportLSP)
