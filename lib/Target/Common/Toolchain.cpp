//===- Toolchain.cpp - LLVM's back ends, and external tools ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Toolchain.h"

#include "mlir/Target/LLVM/ModuleToObject.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
class CodeGenerator : public LLVM::ModuleToObject {
public:
  CodeGenerator(Operation &module, const MachineSpec &machine,
                llvm::CodeGenFileType kind)
      : ModuleToObject(module, machine.triple, machine.chip, machine.features,
                       /*optLevel=*/3),
        kind(kind) {}

private:
  FailureOr<SmallVector<char, 0>>
  moduleToObject(llvm::Module &llvmModule) override {
    FailureOr<llvm::TargetMachine *> machine = getOrCreateTargetMachine();
    if (failed(machine))
      return failure();
    SmallVector<char, 0> code;
    llvm::raw_svector_ostream stream(code);
    {
      llvm::legacy::PassManager passes;
      if ((*machine)->addPassesToEmitFile(passes, stream, nullptr, kind))
        return getOperation().emitError(
            "LLVM cannot emit such a file for this target");
      passes.run(llvmModule);
    }
    return code;
  }

  llvm::CodeGenFileType kind;
};
} // namespace

FailureOr<std::string> tw::generateCode(Operation *module,
                                        const MachineSpec &machine,
                                        llvm::CodeGenFileType kind) {
  std::optional<SmallVector<char, 0>> code =
      CodeGenerator(*module, machine, kind).run();
  if (!code)
    return failure();
  return std::string(code->begin(), code->end());
}

FailureOr<std::string> tw::runTool(StringRef program, ArrayRef<StringRef> flags,
                                   StringRef input, Location loc,
                                   std::string &log) {
  SmallString<128> inputPath, outputPath, logPath;
  llvm::FileRemover removers[3];
  for (auto [path, remover] : llvm::zip_equal(
           std::array{&inputPath, &outputPath, &logPath}, removers)) {
    if (std::error_code error =
            llvm::sys::fs::createTemporaryFile("tilework", "", *path))
      return emitError(loc)
             << "cannot create a temporary file: " << error.message();
    remover.setFile(*path);
  }
  if (std::error_code error =
          llvm::sys::writeFileWithEncoding(inputPath, input))
    return emitError(loc) << "cannot write " << inputPath.str() << ": "
                          << error.message();

  SmallVector<StringRef> arguments = {program};
  llvm::append_range(arguments, flags);
  arguments.append({inputPath, "-o", outputPath});
  std::string message;
  int status = llvm::sys::ExecuteAndWait(
      program, arguments, std::nullopt,
      {std::nullopt, logPath.str(), logPath.str()},
      /*SecondsToWait=*/0, /*MemoryLimit=*/0, &message);
  auto read = [](StringRef path) {
    auto buffer = llvm::MemoryBuffer::getFile(path);
    return buffer ? (*buffer)->getBuffer().str() : std::string();
  };
  log = read(logPath);
  std::string output = read(outputPath);
  if (status != 0 || output.empty())
    return emitError(loc) << program << " failed: " << message << log;
  return output;
}
