//===- Assembly.cpp - PTX and cubins --------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Assembly.h"

#include "PtxFixes.h"
#include "Support/Chip.h"
#include "Target/Common/Toolchain.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::tw;

FailureOr<std::string> tw::translateToPtx(gpu::GPUModuleOp module) {
  static llvm::once_flag initialized;
  llvm::call_once(initialized, [] {
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  FailureOr<std::string> ptx = generateCodeFor<NVVM::NVVMTargetAttr>(
      module, llvm::CodeGenFileType::AssemblyFile);
  if (failed(ptx))
    return failure();
  return fixPtx(*ptx);
}

/// Returns the largest stack frame that passes without a word.
static unsigned countAllowedStackBytes(gpu::GPUModuleOp module, StringRef chip,
                                       bool isStrict) {
  TWDialect::AllowedStackAttrHelper allowed(module.getContext());
  for (Operation &function : *module.getBody())
    if (IntegerAttr own = allowed.getAttr(&function))
      return own.getValue().getLimitedValue(UINT32_MAX);
  // Where roles cannot reallocate registers, a smaller tile costs more than a
  // few spilled values do.
  const Chip *known = lookupChip(chip);
  if (known && !known->has(kRegisterReallocation))
    return 64;
  // Up to four spilled registers are not worth a user's attention.
  return isStrict ? 0 : 16;
}

/// Returns the lines of ptxas's log that mean a slow kernel.
static SmallVector<StringRef> findSlowdowns(StringRef log,
                                            unsigned allowedBytes) {
  llvm::Regex note("\\(C75[0-9][0-9]\\)"), stack("([0-9]+) bytes stack frame");
  SmallVector<StringRef> lines;
  log.split(lines, '\n');
  return llvm::filter_to_vector(lines, [&](StringRef line) {
    SmallVector<StringRef> found;
    unsigned bytes = 0;
    return note.match(line) ||
           (stack.match(line, &found) && llvm::to_integer(found[1], bytes) &&
            bytes > allowedBytes);
  });
}

FailureOr<Cubin> tw::assembleIfPossible(gpu::GPUModuleOp module, StringRef ptx,
                                        StringRef chip, bool rejectSlowCode) {
  Location loc = module.getLoc();
  FailureOr<Cubin> cubin = runPtxas(ptx, chip, loc);
  if (failed(cubin))
    return failure();

  SmallVector<StringRef> slowdowns = findSlowdowns(
      cubin->report, countAllowedStackBytes(module, chip, rejectSlowCode));
  for (StringRef line : slowdowns)
    (rejectSlowCode ? emitError(loc) : emitWarning(loc))
        << "the kernel will be slow: " << line.trim()
        << (line.contains("stack frame")
                ? "; use smaller tiles or more threads, keep fewer tiles live, "
                  "or index a thread's own arrays only with constants"
                : "");
  if (!slowdowns.empty() && rejectSlowCode)
    return failure();
  return cubin;
}

FailureOr<std::string> tw::assembleCubin(gpu::GPUModuleOp module, StringRef ptx,
                                         StringRef chip, bool rejectSlowCode) {
  FailureOr<Cubin> cubin =
      assembleIfPossible(module, ptx, chip, rejectSlowCode);
  if (failed(cubin))
    return failure();
  if (!cubin->code.empty())
    return std::move(cubin->code);
  InFlightDiagnostic error = emitError(module.getLoc(), "cannot find ptxas");
  if (std::string flags = getExtraPtxasFlags(); !flags.empty())
    error << " that takes TILEWORK_PTXAS_FLAGS='" << flags
          << "'; correct those, ";
  else
    error << "; ";
  return error << "install a CUDA toolkit, run 'pip install nvidia-cuda-nvcc', "
                  "or set TILEWORK_PTXAS";
}
