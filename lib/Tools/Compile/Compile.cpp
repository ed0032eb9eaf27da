//===- Compile.cpp - tilework-compile -------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tools/Tools.h"

#include "Driver/SharedLibrary.h"
#include "Support/Chip.h"
#include "Tools/ToolSupport.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::tw;
namespace cl = llvm::cl;

namespace {
enum class Format : uint8_t { Assembly, Ptx, Cubin, Hsaco, Shared };

struct CompileFlags : ProgramFlags {
  cl::opt<Format> format{
      "emit", cl::desc("What to write"), cl::init(Format::Assembly),
      cl::values(
          clEnumValN(Format::Assembly, "asm",
                     "PTX, or AMD's assembly (the default)"),
          clEnumValN(Format::Ptx, "ptx", "PTX text"),
          clEnumValN(Format::Cubin, "cubin", "Machine code; needs ptxas"),
          clEnumValN(Format::Hsaco, "hsaco", "An AMD code object; needs lld"),
          clEnumValN(Format::Shared, "shared",
                     "A library, and its C header beside it")),
      cl::cat(getToolCategory())};
  cl::opt<std::string> output{"o", cl::desc("The output file"),
                              cl::value_desc("path"), cl::init("-"),
                              cl::cat(getToolCategory())};
  cl::opt<std::string> prefix{
      "prefix",
      cl::desc("How a library's names start; the kernel's name by default"),
      cl::cat(getToolCategory())};
  cl::alias entry{"entry", cl::desc("The host function to make a library of"),
                  cl::aliasopt(kernel), cl::NotHidden,
                  cl::cat(getToolCategory())};
  cl::opt<bool> rejectSlowCode{
      "reject-slow-code",
      cl::desc("Fail if registers are spilled or MMAs serialized"),
      cl::cat(getToolCategory())};
};
} // namespace

/// Writes `libname.so` or `name.so`, and `name.h`.
static Status writeLibrary(Program &program, const CompileFlags &flags) {
  namespace path = llvm::sys::path;
  if (path::extension(flags.output) != ".so")
    return Status::invalid(
        "--emit=shared writes two files, so it needs -o with a name that ends "
        "in .so");
  const Signature *kernel = nullptr;
  TILEWORK_TRY(program.findCallable(flags.kernel, kernel));
  tilework::CompiledKernel compiled;
  TILEWORK_TRY(program.emitKernel(*kernel, compiled));
  llvm::errs() << program.takeWarnings() << compiled.warnings;
  SharedLibrary result;
  TILEWORK_TRY(linkSharedLibrary(
      compiled, flags.prefix.empty() ? kernel->name : flags.prefix.getValue(),
      result));

  StringRef name = path::stem(flags.output);
  name.consume_front("lib");
  SmallString<128> header = path::parent_path(flags.output);
  path::append(header, name + ".h");
  TILEWORK_TRY(writeFile(header, result.header));
  return writeFile(flags.output, result.library);
}

static Status compile(const CompileFlags &flags) {
  bool isText = flags.format == Format::Assembly || flags.format == Format::Ptx;
  if (flags.rejectSlowCode && isText)
    return Status::invalid("--reject-slow-code looks at machine code, so it "
                           "needs --emit=cubin, hsaco or shared");
  if (const Chip *chip = lookupChip(flags.target);
      chip && flags.format != Format::Assembly &&
      (chip->vendor == Vendor::AMD) != (flags.format == Format::Hsaco))
    return Status::invalid(
        "--target=", flags.target.getValue(), " takes --emit=asm",
        chip->vendor == Vendor::AMD ? " or hsaco" : ", ptx, cubin or shared");
  ProgramOptions options;
  options.chip = flags.target;
  options.rejectSlowCode = flags.rejectSlowCode;
  std::unique_ptr<Program> program;
  TILEWORK_TRY(flags.load(options, program));
  if (flags.format == Format::Shared)
    return writeLibrary(*program, flags);
  std::string code;
  TILEWORK_TRY(isText ? program->emitAssembly(flags.kernel, code)
                      : program->emitBinary(flags.kernel, code));
  llvm::errs() << program->takeWarnings();
  return writeFile(flags.output, code);
}

int tw::compileMain(int argc, char **argv) {
  CompileFlags flags;
  parseCommandLine(argc, argv, "Compiles a Tilework kernel for a GPU\n");
  return finish(compile(flags));
}
