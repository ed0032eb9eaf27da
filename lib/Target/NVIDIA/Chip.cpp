//===- Chip.cpp - What the supported GPUs offer ---------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Chip.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace mlir::tw;

static constexpr Chip kChips[] = {{"sm_90a", "+ptx80", 232448, 65536, 1024}};

FailureOr<Chip> tw::findChip(StringRef name, Location loc) {
  for (const Chip &chip : kChips)
    if (chip.name == name)
      return chip;
  InFlightDiagnostic error = emitError(loc) << "unsupported target '" << name
                                            << "'; the targets are ";
  llvm::interleaveComma(kChips, error,
                        [&](const Chip &chip) { error << chip.name; });
  return error;
}
