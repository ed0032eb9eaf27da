//===- ProxyFences.cpp - Where threads and TMA share memory ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ProxyFences.h"

#include "Dialect/TW/Analysis/Sources.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// What a kernel's threads access with their own instructions.
struct ThreadAccesses {
  void add(Operation *op) {
    if (auto mma = dyn_cast<MmaOp>(op); mma && threadsFeedMmas)
      for (Value tile : mma->getOperands())
        if (isa<SharedType>(tile.getType()))
          readRings.insert({op->getParentOfType<RoleOp>(), findRing(tile)});
    // Threads copy what TMA cannot.
    if (auto copy = dyn_cast<SharedCopyOp>(op))
      readRings.insert(
          {op->getParentOfType<RoleOp>(), findRing(copy.getTile())});
    auto effects = dyn_cast<MemoryEffectOpInterface>(op);
    if (!effects ||
        isa<HostOpInterface, RingFillOp, SharedCopyOp, StoreAsyncOp>(op))
      return;
    for (Value operand : op->getOperands()) {
      // Threads also write a vector, so it stays in one proxy.
      if (auto tile = dyn_cast<SharedType>(operand.getType());
          tile && !tile.isVector() && isa<QLoadOp, SharedLoadOp>(op))
        readRings.insert({op->getParentOfType<RoleOp>(), findRing(operand)});
      auto memref = dyn_cast<MemRefType>(operand.getType());
      if (!memref || effects.hasNoEffect())
        continue;
      accessed.insert(findViewedArray(operand));
      if (hasEffect<MemoryEffects::Write>(op, operand))
        written.insert(findViewedArray(operand));
      if (isa<GatherOp, LoadOp, QLoadOp>(op))
        tileTypes.insert(memref.getElementType());
    }
  }

  bool precede(Operation *op) const {
    if (auto fill = dyn_cast<RingFillOp>(op))
      return llvm::any_of(fill.getSources(), [&](Value source) {
        return written.contains(source);
      });
    if (auto store = dyn_cast<StoreAsyncOp>(op))
      return precedeWrite(store.getMemref());
    if (auto copy = dyn_cast<SharedCopyOp>(op))
      return precedeWrite(copy.getMemref());
    auto release = dyn_cast<RingReleaseOp>(op);
    if (!release)
      return false;
    auto role = op->getParentOfType<RoleOp>();
    return readRings.contains({role, findRing(release.getSlot())}) ||
           readRings.contains({role, nullptr});
  }

  /// A caller may pass one array for a tile's source and its destination.
  bool precedeWrite(TypedValue<MemRefType> array) const {
    return accessed.contains(array) ||
           tileTypes.contains(array.getType().getElementType());
  }

  bool threadsFeedMmas = false;
  /// By role. The null ring stands for any.
  DenseSet<std::pair<Operation *, Operation *>> readRings;
  DenseSet<Value> accessed, written;
  /// The element types of the arrays from which tiles are loaded.
  DenseSet<Type> tileTypes;
};
} // namespace

DenseSet<Operation *> tw::findProxyCrossings(KernelOp kernel,
                                             bool threadsFeedMmas) {
  ThreadAccesses accesses;
  accesses.threadsFeedMmas = threadsFeedMmas;
  kernel.walk([&](Operation *op) { accesses.add(op); });
  DenseSet<Operation *> crossings;
  kernel.walk([&](Operation *op) {
    if (accesses.precede(op))
      crossings.insert(op);
  });
  return crossings;
}
