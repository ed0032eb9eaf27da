//===- BlackwellToEmulator.h - Blackwell's own ops --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TARGET_NVIDIA_TOEMULATOR_BLACKWELLTOEMULATOR_H
#define TILEWORK_LIB_TARGET_NVIDIA_TOEMULATOR_BLACKWELLTOEMULATOR_H

#include "Target/Common/OpEmulator.h"

namespace mlir::tw {

/// Rewrites an op of `tcgen05` or of cluster launch control. Returns nothing
/// for any other op, and failure if the emulator lacks this form.
std::optional<LogicalResult> emulateBlackwellOp(RewriterBase &rewriter,
                                                Operation *op,
                                                const SharedVariables &shared);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TARGET_NVIDIA_TOEMULATOR_BLACKWELLTOEMULATOR_H
