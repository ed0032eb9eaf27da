//===- WideLoop.cpp - Wide accesses in an scf.forall ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include "Conversion/ForallToTW/ForallToTW.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

namespace {
/// Runs consecutive iterations of a loop's last dimension in lockstep, which
/// their independence allows. Each iteration of such a run is a lane.
class WideLoop {
public:
  WideLoop(RewriterBase &rewriter, scf::ForallOp loop);

  /// Returns how many iterations fill an access, or 1 if none is contiguous.
  int64_t getRun() const { return run; }
  scf::ForallOp emit();

private:
  void analyze(Operation *op);
  bool isConsecutive(Operation *op) const;
  template <typename OpTy>
  void noteAccess(OpTy op);

  /// These take the values of the uniform ops in `mapping`.
  Int emitAlignmentTest(IRMapping mapping, Int first);
  void emitRun(const IRMapping &mapping, Int first);
  void emitOneByOne(IRMapping mapping, Int first, Int end, Int step);

  /// A load or a store of consecutive elements.
  struct Contiguous {
    TypedValue<MemRefType> memref;
    ValueRange indices;
    int64_t elementBytes, alignment;
  };

  RewriterBase &rewriter;
  IntBuilder builder;
  scf::ForallOp loop;
  Value index;
  int64_t run = 1;
  /// The values that differ between lanes, and those that go up in steps of 1.
  DenseSet<Value> varying, consecutive;
  /// The ops that can run first, and once for all lanes; and the others.
  SmallVector<Operation *> uniform, others;
  llvm::MapVector<Operation *, Contiguous> accesses;
  bool hasSeenEffect = false;
};
} // namespace

//===----------------------------------------------------------------------===//
// Analysis
//===----------------------------------------------------------------------===//

WideLoop::WideLoop(RewriterBase &rewriter, scf::ForallOp loop)
    : rewriter(rewriter), builder(rewriter, loop.getLoc()), loop(loop),
      index(loop.getInductionVars().back()) {
  varying.insert(index);
  consecutive.insert(index);
  for (Operation &op : loop.getBody()->without_terminator())
    analyze(&op);
}

void WideLoop::analyze(Operation *op) {
  bool varies = containsIf(op, [&](Operation *inner) {
    return llvm::any_of(inner->getOperands(),
                        [&](Value in) { return varying.contains(in); });
  });
  // An assertion may guard a load.
  hasSeenEffect |= !isMemoryEffectFree(op) && !isa<memref::LoadOp>(op);
  if (!varies && (takesAnyOperands(op) || !hasSeenEffect)) {
    uniform.push_back(op);
    return;
  }
  others.push_back(op);
  varying.insert_range(op->getResults());
  if (isConsecutive(op))
    consecutive.insert(op->getResult(0));
  if (auto load = dyn_cast<memref::LoadOp>(op); load && !load.use_empty())
    noteAccess(load);
  if (auto store = dyn_cast<memref::StoreOp>(op))
    noteAccess(store);
}

bool WideLoop::isConsecutive(Operation *op) const {
  auto shifts = [&](unsigned index) {
    return consecutive.contains(op->getOperand(index)) &&
           !varying.contains(op->getOperand(1 - index));
  };
  return (isa<arith::AddIOp, arith::SubIOp>(op) && shifts(0)) ||
         (isa<arith::AddIOp>(op) && shifts(1));
}

template <typename OpTy>
void WideLoop::noteAccess(OpTy op) {
  MemRefType type = op.getMemRefType();
  auto varies = [&](Value value) { return varying.contains(value); };
  if (type.getRank() == 0 || !type.isLastDimUnitStride() ||
      !isTileElement(type.getElementType()) ||
      type.getElementTypeBitWidth() == 1 || varies(op.getMemref()) ||
      llvm::any_of(op.getIndices().drop_back(), varies) ||
      !consecutive.contains(op.getIndices().back()))
    return;
  int64_t bytes = type.getElementTypeBitWidth() / 8,
          elements = countRunElements(type);
  accesses.insert(
      {op, {op.getMemref(), op.getIndices(), bytes, elements * bytes}});
  run = std::max(run, elements);
}

//===----------------------------------------------------------------------===//
// Emission
//===----------------------------------------------------------------------===//

static SmallVector<Value> lookup(const IRMapping &mapping, ValueRange values) {
  return llvm::map_to_vector(
      values, [&](Value value) { return mapping.lookupOrDefault(value); });
}

Int WideLoop::emitAlignmentTest(IRMapping mapping, Int first) {
  mapping.map(index, Value(first));
  for (Operation *op : others)
    if (isConsecutive(op))
      rewriter.clone(*op, mapping);
  Int isAligned = builder.i1(true);
  for (const Contiguous &access : llvm::make_second_range(accesses)) {
    Value memref = mapping.lookupOrDefault(Value(access.memref));
    auto metadata = builder.create<memref::ExtractStridedMetadataOp>(memref);
    Int offset = builder.wrap(metadata.getOffset());
    for (auto [place, stride] : llvm::zip_equal(lookup(mapping, access.indices),
                                                metadata.getStrides()))
      offset = offset + builder.wrap(place) * builder.wrap(stride);
    Int base = builder.wrap(
        builder.create<memref::ExtractAlignedPointerAsIndexOp>(memref));
    isAligned = isAligned &
                ((base + offset * access.elementBytes) % access.alignment == 0);
  }
  return isAligned;
}

void WideLoop::emitRun(const IRMapping &mapping, Int first) {
  SmallVector<IRMapping> lanes(run, mapping);
  for (int64_t lane : llvm::seq(run))
    lanes[lane].map(index, Value(first + lane));
  for (Operation *op : others) {
    if (!accesses.contains(op)) {
      for (IRMapping &lane : lanes)
        rewriter.clone(*op, lane);
      continue;
    }
    const Contiguous &access = accesses[op];
    Location loc = op->getLoc();
    auto type = VectorType::get(run, access.memref.getType().getElementType());
    Value memref = mapping.lookupOrDefault(Value(access.memref));
    SmallVector<Value> indices = lookup(lanes.front(), access.indices);
    if (auto store = dyn_cast<memref::StoreOp>(op)) {
      Value elements = vector::FromElementsOp::create(
          rewriter, loc, type,
          llvm::map_to_vector(lanes, [&](const IRMapping &lane) {
            return lane.lookupOrDefault(store.getValue());
          }));
      vector::StoreOp::create(rewriter, loc, elements, memref, indices)
          .setAlignment(access.alignment);
      continue;
    }
    auto load = vector::LoadOp::create(rewriter, loc, type, memref, indices);
    load.setAlignment(access.alignment);
    for (auto [lane, element] : llvm::zip_equal(
             lanes,
             vector::ToElementsOp::create(rewriter, loc, load).getElements()))
      lane.map(op->getResult(0), element);
  }
}

void WideLoop::emitOneByOne(IRMapping mapping, Int first, Int end, Int step) {
  auto each = builder.create<scf::ForOp>(first, end, step);
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPointToStart(each.getBody());
  mapping.map(index, each.getInductionVar());
  for (Operation *op : others)
    rewriter.clone(*op, mapping);
}

scf::ForallOp WideLoop::emit() {
  rewriter.setInsertionPoint(loop);
  Int begin = builder.wrap(loop.getLowerBound(rewriter).back()),
      end = builder.wrap(loop.getUpperBound(rewriter).back());
  Int length = builder.atLeastZero(end - begin), numRuns = ceilDiv(length, run);
  SmallVector<OpFoldResult> begins = loop.getMixedLowerBound(),
                            ends = loop.getMixedUpperBound();
  begins.back() = rewriter.getIndexAttr(0);
  ends.back() = getAsOpFoldResult(Value(numRuns));
  auto wide =
      builder.create<scf::ForallOp>(begins, ends, loop.getMixedStep(),
                                    ValueRange(), /*mapping=*/std::nullopt);
  rewriter.setInsertionPointToStart(wide.getBody());
  IRMapping mapping;
  mapping.map(loop.getInductionVars(), wide.getInductionVars());
  for (Operation *op : uniform)
    rewriter.clone(*op, mapping);

  Int number = builder.wrap(wide.getInductionVars().back());
  Int first = begin + number * run;
  Int isAligned = emitAlignmentTest(mapping, first);
  auto choice = builder.create<scf::IfOp>(
      isAligned & ((length % run == 0) | (end - first >= run)),
      /*withElseRegion=*/true);
  rewriter.setInsertionPointToStart(choice.thenBlock());
  emitRun(mapping, first);
  // All runs of a row are aligned, or none. Its threads then take turns, so
  // that their narrow accesses coalesce.
  rewriter.setInsertionPointToStart(choice.elseBlock());
  emitOneByOne(mapping, select(isAligned, first, begin + number), end,
               select(!isAligned, numRuns, 1));
  rewriter.eraseOp(loop);
  return wide;
}

/// An inner loop makes an iteration long enough for a thread, and its copies
/// would run one after another.
static bool isWorthCopying(scf::ForallOp loop) {
  constexpr int64_t kMaxOps = 256;
  int64_t numOps = 0;
  WalkResult result = loop.getBody()->walk([&](Operation *op) {
    return WalkResult(
        failure(++numOps > kMaxOps || isa<LoopLikeOpInterface>(op)));
  });
  return !result.wasInterrupted();
}

scf::ForallOp frontend::widenAccesses(RewriterBase &rewriter,
                                      scf::ForallOp loop) {
  if (loop.getRank() == 0 || !isOneInteger(loop.getMixedStep().back()) ||
      !isWorthCopying(loop))
    return loop;
  for (auto apply : llvm::to_vector(loop.getOps<affine::AffineApplyOp>())) {
    rewriter.setInsertionPoint(apply);
    if (auto values = affine::expandAffineMap(
            rewriter, apply.getLoc(), apply.getMap(), apply->getOperands()))
      rewriter.replaceOp(apply, *values);
  }
  WideLoop wide(rewriter, loop);
  int64_t run = wide.getRun();
  return run > 1 && countLastIterations(loop).value_or(run) >= run ? wide.emit()
                                                                   : loop;
}
