//===- Compile.cpp - tilework-compile -------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Tools/Tools.h"

#include "ToolSupport.h"

using namespace mlir;
using namespace mlir::tw;
namespace cl = llvm::cl;

namespace {
enum class Format : uint8_t { Ptx, Cubin };

struct Flags : ProgramFlags {
  cl::opt<Format> format{"emit", cl::desc("What to write"),
                         cl::init(Format::Ptx),
                         cl::values(clEnumValN(Format::Ptx, "ptx", "PTX text"),
                                    clEnumValN(Format::Cubin, "cubin",
                                               "Machine code; needs ptxas")),
                         cl::cat(getToolCategory())};
  cl::opt<std::string> output{"o", cl::desc("The output file"),
                              cl::value_desc("path"), cl::init("-"),
                              cl::cat(getToolCategory())};
  cl::opt<bool> rejectSlowCode{
      "reject-slow-code",
      cl::desc("Fail if ptxas spills registers or serializes products"),
      cl::cat(getToolCategory())};
};
} // namespace

static Status compile(const Flags &flags) {
  if (flags.rejectSlowCode && flags.format == Format::Ptx)
    return Status::invalid(
        "--reject-slow-code reads ptxas's report, so it needs --emit=cubin");
  ProgramOptions options;
  options.rejectSlowCode = flags.rejectSlowCode;
  std::unique_ptr<Program> program;
  TILEWORK_TRY(flags.load(options, program));
  std::string code;
  TILEWORK_TRY(flags.format == Format::Ptx
                   ? program->emitPtx(flags.kernel, code)
                   : program->emitCubin(flags.kernel, code));
  llvm::errs() << program->takeWarnings();
  return writeFile(flags.output, code);
}

int tw::compileMain(int argc, char **argv) {
  Flags flags;
  parseCommandLine(argc, argv, "Compiles a Tilework kernel for a GPU\n");
  return finish(compile(flags));
}
