//===- Prefetch.cpp - Warms L2 during the previous kernel -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A kernel that starts early may not read what the previous one could still be
// writing. It may ask L2 for it, since L2 sees those writes. So the first steps
// of a role's loop of fills are repeated before the wait, as prefetches. Only
// streamed sources gain: for the others, many CTAs would ask for the same data.

#include "Prefetch.h"

#include "Decisions.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tilework/Target/NVIDIA/Passes.h"

namespace mlir::tw {
#define GEN_PASS_DEF_PREFETCHPASS
#include "tilework/Target/NVIDIA/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

/// For each CTA. More would hold up the copies that follow.
static constexpr int64_t kPrefetchBytes = 48 << 10;

bool tw::isStreamed(RingFillOp op, unsigned source) {
  return op.getStreaming() &&
         cast<BoolAttr>((*op.getStreaming())[source]).getValue();
}

static int64_t countStreamedBytes(RingFillOp fill) {
  int64_t bytes = 0;
  for (auto [index, tile] :
       llvm::enumerate(fill.getRing().getType().getTiles()))
    bytes += isStreamed(fill, index) ? tile.getLayout().getBytes() : 0;
  return bytes;
}

namespace {
/// Copies the path from the start of a role to its first fill.
class FirstPass {
public:
  FirstPass(NVVMBuilder &builder, RingFillOp fill, int64_t steps,
            function_ref<void(RingFillOp)> visit)
      : builder(builder), fill(fill), steps(steps), visit(visit),
        role(fill->getParentOfType<RoleOp>()) {}

  /// Returns false if the path depends on more than arithmetic.
  bool follow(Block &block) {
    Operation *next = copyArithmetic(block);
    if (next == fill)
      return prefetch();
    if (auto loop = dyn_cast<scf::WhileOp>(next))
      return enter(loop);
    auto loop = dyn_cast<scf::ForOp>(next);
    return loop && loop == fill->getParentOp() && enter(loop);
  }

private:
  /// Stops at the op that holds the fill, or at the terminator.
  Operation *copyArithmetic(Block &block) {
    for (Operation &op : block.without_terminator()) {
      if (op.isAncestor(fill))
        return &op;
      SetVector<Value> used(op.operand_begin(), op.operand_end());
      getUsedValuesDefinedAbove(op.getRegions(), used);
      if (isMemoryEffectFree(&op) && !contains<RoleThreadOp>(&op) &&
          areKnown(used.getArrayRef()))
        builder.getOpBuilder().clone(op, copies);
    }
    return block.getTerminator();
  }

  bool areKnown(ValueRange values) {
    return llvm::all_of(values, [&](Value value) {
      return copies.contains(value) ||
             !role.getRegion().isAncestor(value.getParentRegion());
    });
  }

  Int getCopy(Value value) {
    return builder.wrap(copies.lookupOrDefault(value));
  }

  void bind(ValueRange arguments, ValueRange values) {
    for (auto [argument, value] : llvm::zip_equal(arguments, values))
      if (areKnown(value))
        copies.map(argument, copies.lookupOrDefault(value));
  }

  bool enter(scf::WhileOp loop) {
    bind(loop.getBeforeArguments(), loop.getInits());
    auto test =
        dyn_cast<scf::ConditionOp>(copyArithmetic(*loop.getBeforeBody()));
    if (!test || !areKnown(test.getCondition()))
      return false;
    bind(loop.getAfterArguments(), test.getArgs());
    bool arrives = false;
    builder.ifThen(getCopy(test.getCondition()),
                   [&] { arrives = follow(*loop.getAfterBody()); });
    return arrives;
  }

  bool enter(scf::ForOp loop) {
    std::optional<APInt> step = loop.getConstantStep();
    if (!step || !areKnown({loop.getLowerBound(), loop.getUpperBound()}))
      return false;
    Int begin = getCopy(loop.getLowerBound());
    Int end = min(getCopy(loop.getUpperBound()),
                  begin + steps * step->getSExtValue());
    bool arrives = false;
    builder.forLoop(begin, end, step->getSExtValue(), [&](Int index) {
      copies.map(loop.getInductionVar(), Value(index));
      arrives = follow(*loop.getBody());
    });
    return arrives;
  }

  bool prefetch() {
    if (!areKnown(fill->getOperands()))
      return false;
    auto copy = cast<RingFillOp>(builder.getOpBuilder().clone(*fill, copies));
    visit(copy);
    copy.erase();
    return true;
  }

  NVVMBuilder &builder;
  RingFillOp fill;
  int64_t steps;
  function_ref<void(RingFillOp)> visit;
  RoleOp role;
  IRMapping copies;
};
} // namespace

bool tw::replayFirstFills(NVVMBuilder &builder, RingFillOp fill, int64_t steps,
                          function_ref<void(RingFillOp)> visit) {
  return FirstPass(builder, fill, steps, visit)
      .follow(*fill->getParentOfType<RoleOp>().getBody());
}

/// Tries `replayFirstFills` in a region that is then dropped.
static bool canReplay(RingFillOp fill) {
  OpBuilder opBuilder(fill->getParentOfType<RoleOp>());
  NVVMBuilder builder(opBuilder, fill.getLoc());
  auto scratch = builder.create<scf::ExecuteRegionOp>(TypeRange());
  opBuilder.createBlock(&scratch.getRegion());
  opBuilder.setInsertionPoint(builder.create<scf::YieldOp>());
  bool arrives =
      replayFirstFills(builder, fill, /*steps=*/1, [](RingFillOp) {});
  scratch.erase();
  return arrives;
}

static bool shouldPrefetch(RingFillOp fill, const Chip &chip) {
  auto explain = [&](const Twine &reason) {
    decline(fill, "tw-prefetch", reason);
    return false;
  };
  auto kernel = fill->getParentOfType<KernelOp>();
  if (!chip.has(kEarlyStart) || !chip.hasTma())
    return explain("kernels on " + chip.name + " do not start early");
  if (countStreamedBytes(fill) == 0)
    return explain("no source is 'streaming'");
  if (!fill.copiesRectangles())
    return explain("the fill has several pieces or matrices");
  if (contains<ScheduleOp>(fill->getParentOfType<KernelOp>()))
    return explain(kUnloweredSchedule);
  if (findFirstAccess(kernel, *kernel.getOps<RoleOp>().begin()))
    return explain("the kernel accesses memory before its roles");
  if (!canReplay(fill))
    return explain("its first indices do not follow from arithmetic alone");
  return true;
}

static LogicalResult markFills(KernelOp kernel, const Chip &chip) {
  TWDialect::PrefetchStepsAttrHelper steps(kernel.getContext());
  for (RoleOp role : kernel.getOps<RoleOp>())
    role.walk([&](RingFillOp fill) {
      // Only TMA prefetches, and it copies no vector.
      if (!fill.getRing().getType().hasMatrices())
        return WalkResult::advance();
      if (shouldPrefetch(fill, chip))
        steps.setAttr(fill, Builder(fill).getI64IntegerAttr(std::max<int64_t>(
                                1, kPrefetchBytes / countStreamedBytes(fill))));
      return WalkResult::interrupt();
    });
  return success();
}

namespace {
struct PrefetchPass : tw::impl::PrefetchPassBase<PrefetchPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), chip, markFills)))
      signalPassFailure();
  }
};
} // namespace
