//===- ForallToTW.h - scf.forall under a scheduler --------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_CONVERSION_FORALLTOTW_FORALLTOTW_H
#define TILEWORK_LIB_CONVERSION_FORALLTOTW_FORALLTOTW_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {

/// Returns why the loop cannot become a kernel, or "".
StringRef findObstacle(scf::ForallOp loop);

/// Replaces a loop without an obstacle, as `convert-scf-forall-to-tw` does. If
/// it `fillsCtas`, each thread takes an iteration of a loop that has no inner
/// ones to share.
LaunchOp convertForall(RewriterBase &rewriter, scf::ForallOp loop,
                       SchedulerAttr scheduler, int32_t threads,
                       bool fillsCtas);

/// Returns the iterations of the loop's last dimension, if they are static.
std::optional<int64_t> countLastIterations(scf::ForallOp loop);

} // namespace mlir::tw

#endif // TILEWORK_LIB_CONVERSION_FORALLTOTW_FORALLTOTW_H
