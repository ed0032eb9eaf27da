//===- Assembly.cpp - PTX and cubins --------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Target/NVIDIA/Assembly.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVM/ModuleToObject.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::tw;

namespace {
/// Upstream's serializer looks for libdevice, and reports a missing toolkit.
class PtxSerializer : public LLVM::ModuleToObject {
public:
  PtxSerializer(Operation &module, NVVM::NVVMTargetAttr target)
      : ModuleToObject(module, target.getTriple(), target.getChip(),
                       target.getFeatures(), target.getO()) {}

private:
  FailureOr<SmallVector<char, 0>>
  moduleToObject(llvm::Module &llvmModule) override {
    FailureOr<llvm::TargetMachine *> machine = getOrCreateTargetMachine();
    if (failed(machine))
      return failure();
    FailureOr<SmallString<0>> ptx = translateModuleToISA(
        llvmModule, **machine, [&] { return getOperation().emitError(); });
    if (failed(ptx))
      return failure();
    return SmallVector<char, 0>(std::move(*ptx));
  }
};
} // namespace

FailureOr<std::string> tw::translateToPtx(gpu::GPUModuleOp module) {
  static llvm::once_flag initialized;
  llvm::call_once(initialized, [] {
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  ArrayAttr targets = module.getTargetsAttr();
  auto target = targets ? dyn_cast<NVVM::NVVMTargetAttr>(targets[0]) : nullptr;
  if (!target)
    return module.emitOpError("has no NVVM target");
  std::optional<SmallVector<char, 0>> ptx =
      PtxSerializer(*module, target).run();
  if (!ptx)
    return failure();
  return std::string(ptx->begin(), ptx->end());
}

std::optional<std::string> tw::findPtxas() {
  using llvm::sys::Process;
  if (std::optional<std::string> chosen = Process::GetEnv("TILEWORK_PTXAS"))
    return chosen->empty() ? std::nullopt : chosen;

  SmallVector<std::string> candidates;
  for (StringRef variable : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"})
    if (std::optional<std::string> toolkit = Process::GetEnv(variable))
      candidates.push_back(*toolkit + "/bin/ptxas");
  if (llvm::ErrorOr<std::string> onPath = llvm::sys::findProgramByName("ptxas"))
    candidates.push_back(*onPath);
  // Our library lies one directory below where the wheel is installed.
  SmallString<128> library;
  if (Dl_info self; dladdr(reinterpret_cast<void *>(&findPtxas), &self) &&
                    !llvm::sys::fs::real_path(self.dli_fname, library))
    candidates.push_back(llvm::sys::path::parent_path(library).str() +
                         "/../nvidia/cu13/bin/ptxas");
  candidates.push_back("/usr/local/cuda/bin/ptxas");
  for (std::string &candidate : candidates)
    if (llvm::sys::fs::can_execute(candidate))
      return candidate;
  return std::nullopt;
}

/// Returns the lines of ptxas's log that mean a slow kernel.
static SmallVector<StringRef> findSlowdowns(StringRef log) {
  llvm::Regex slowdown(
      "\\(C75[0-9][0-9]\\)|(^| )[1-9][0-9]* bytes (stack frame|spill)");
  SmallVector<StringRef> lines;
  log.split(lines, '\n');
  return llvm::filter_to_vector(
      lines, [&](StringRef line) { return slowdown.match(line); });
}

FailureOr<std::string> tw::assembleCubin(StringRef ptx, StringRef chip,
                                         Location loc, bool rejectSlowCode) {
  std::optional<std::string> ptxas = findPtxas();
  if (!ptxas)
    return emitError(loc, "cannot find ptxas; install a CUDA toolkit, run 'pip "
                          "install nvidia-cuda-nvcc', or set TILEWORK_PTXAS");

  SmallString<128> input, output, log;
  llvm::FileRemover removers[3];
  for (auto [path, remover] :
       llvm::zip_equal(std::array{&input, &output, &log}, removers)) {
    if (std::error_code error =
            llvm::sys::fs::createTemporaryFile("tilework", "", *path))
      return emitError(loc)
             << "cannot create a temporary file: " << error.message();
    remover.setFile(*path);
  }
  if (std::error_code error = llvm::sys::writeFileWithEncoding(input, ptx))
    return emitError(loc) << "cannot write " << input.str() << ": "
                          << error.message();

  std::string message;
  int status = llvm::sys::ExecuteAndWait(
      *ptxas, {*ptxas, "-v", "-arch", chip, input, "-o", output}, std::nullopt,
      {std::nullopt, log.str(), log.str()}, /*SecondsToWait=*/0,
      /*MemoryLimit=*/0, &message);
  auto read = [](StringRef path) {
    auto buffer = llvm::MemoryBuffer::getFile(path);
    return buffer ? (*buffer)->getBuffer().str() : std::string();
  };
  std::string report = read(log), cubin = read(output);
  if (status != 0 || cubin.empty())
    return emitError(loc) << *ptxas << " failed: " << message << report;

  SmallVector<StringRef> slowdowns = findSlowdowns(report);
  for (StringRef line : slowdowns)
    (rejectSlowCode ? emitError(loc) : emitWarning(loc))
        << "the kernel will be slow: " << line.trim();
  if (!slowdowns.empty() && rejectSlowCode)
    return failure();
  return cubin;
}
