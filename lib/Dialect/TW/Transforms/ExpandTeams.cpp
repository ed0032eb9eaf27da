//===- ExpandTeams.cpp - Copies of a role that take turns -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// An mbarrier tells apart only two phases. So a team may wait for a slot only
// once the team before it has taken all of its own, which a message tells it.

#include "tilework/Dialect/TW/Transforms/Passes.h"

#include "Checks.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "Skeleton.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::tw {
#define GEN_PASS_DEF_EXPANDTEAMSPASS
#include "tilework/Dialect/TW/Transforms/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

/// Returns what of an item's code a team runs for another team's item: enough
/// to skip its slots, and to receive its messages.
static Skeleton findSkeleton(ForEachWorkOp items) {
  Skeleton::Seeds seeds;
  items.walk([&](Operation *op) {
    if (op->hasTrait<TakesSlot>())
      seeds[op] = llvm::to_vector(op->getOperands());
  });
  return {items, std::move(seeds)};
}

static LogicalResult checkSkeleton(ForEachWorkOp items) {
  std::optional<Skeleton::Obstacle> obstacle =
      findSkeleton(items).getObstacle();
  if (!obstacle)
    return success();
  // In the order of the kinds.
  static constexpr StringLiteral kCauses[] = {
      "this op, which only one team runs",
      "this read of an array that items write", "this tile",
      "a value that each team carries for itself"};
  return withNote(obstacle->seed->emitOpError(
                      "is in a role with teams, so the other teams must "
                      "know how often it runs"),
                  obstacle->loc, "that depends on " + kCauses[obstacle->kind]);
}

static bool takesFrom(Operation &op, Value ring) {
  return llvm::any_of(ring.getUsers(), [&](Operation *user) {
    return isa<RingTakeOp>(user) && op.isAncestor(user);
  });
}

/// Calls `emit` once on each path through `block`, just before its takes from
/// `ring` or just after them.
static void emitAtTakes(OpBuilder &builder, Block &block, Value ring,
                        bool isAfter, function_ref<void()> emit) {
  Operation *found = nullptr;
  for (Operation &op : block)
    if ((isAfter || !found) && takesFrom(op, ring))
      found = &op;
  if (auto branch = dyn_cast_if_present<scf::IfOp>(found)) {
    if (!branch.elseBlock())
      scf::IfOp::ensureTerminator(branch.getElseRegion(), builder,
                                  branch.getLoc());
    emitAtTakes(builder, *branch.thenBlock(), ring, isAfter, emit);
    return emitAtTakes(builder, *branch.elseBlock(), ring, isAfter, emit);
  }
  if (found && isAfter)
    builder.setInsertionPointAfter(found);
  else
    builder.setInsertionPoint(found ? found : block.getTerminator());
  emit();
}

/// For each ring, the rings of messages that give each team its turn.
using Turns = llvm::MapVector<Value, SmallVector<Value>>;

/// Makes a copy of the role run only the items of one team.
static void specialize(RewriterBase &rewriter, RoleOp role, int64_t team,
                       int64_t teams, const Turns &turns) {
  ForEachWorkOp old = *role.getOps<ForEachWorkOp>().begin();
  Block *body = old.getBody();
  rewriter.setInsertionPoint(old);
  IntBuilder builder(rewriter, old.getLoc());
  Int zero = builder.i32(0);
  Skeleton skeleton = findSkeleton(old);

  // The loop counts its items in one more value.
  SmallVector<Value> carried(old.getCarried());
  Int count = builder.wrap(body->addArgument(zero.getType(), old.getLoc()));
  Block skipping;
  rewriter.setInsertionPointToStart(&skipping);
  skeleton.emit(rewriter, [&](Operation &op, IRMapping &copies) {
    if (auto take = dyn_cast<RingTakeOp>(op))
      RingSkipOp::create(rewriter, op.getLoc(), take.getRing());
    else
      rewriter.clone(op, copies);
  });
  builder.create<scf::YieldOp>(carried);
  for (const auto &[ring, turn] : turns) {
    Value own = turn[team], next = turn[(team + 1) % teams];
    emitAtTakes(rewriter, *body, ring, /*isAfter=*/false, [&] {
      builder.ifThen(team == 0 ? count != 0 : builder.i1(true), [&] {
        builder.create<RingReceiveOp>(zero.getType(), own);
      });
    });
    emitAtTakes(rewriter, *body, ring, /*isAfter=*/true,
                [&] { builder.create<RingSendOp>(next, zero); });
  }

  Block *work = rewriter.splitBlock(body, body->begin());
  rewriter.setInsertionPointToStart(body);
  auto branch =
      builder.create<scf::IfOp>(old.getResultTypes(), count % teams == team,
                                /*addThenBlock=*/true, /*addElseBlock=*/true);
  SmallVector<Value> results(branch.getResults());
  results.push_back(count + 1);
  builder.create<YieldOp>(results);
  Operation *yield = work->getTerminator();
  rewriter.mergeBlocks(work, branch.thenBlock());
  rewriter.setInsertionPoint(yield);
  rewriter.replaceOpWithNewOp<scf::YieldOp>(yield, yield->getOperands());
  branch.elseBlock()->getOperations().splice(branch.elseBlock()->end(),
                                             skipping.getOperations());

  SmallVector<Value> operands(old->getOperands());
  operands.push_back(zero);
  rewriter.setInsertionPoint(old);
  auto items = builder.create<ForEachWorkOp>(ValueRange(results).getTypes(),
                                             operands, old->getAttrs());
  items.getRegion().takeBody(old.getRegion());
  rewriter.replaceOp(old, items.getResults().drop_back());
}

/// Returns the loop whose items the teams share.
static FailureOr<ForEachWorkOp> findItems(RoleOp role) {
  auto loops = role.getOps<ForEachWorkOp>();
  if (!llvm::hasSingleElement(loops))
    return role.emitOpError(
        "has teams, which need exactly one tw.for_each_work "
        "directly under the role");
  ForEachWorkOp items = *loops.begin();
  if (ScheduleOp schedule = findSchedule(items.getSchedule());
      schedule && schedule.getScheduler().isSplit() &&
      (schedule.getScheduler().getReduction().isLocal() ||
       schedule.getScheduler().getSplit().hasLocalTiles()))
    return role.emitOpError(
        "has teams, but its scheduler has one worker run a "
        "tile's splits in turn; use another split or reduction");
  WalkResult result = role.walk([&](Operation *op) -> WalkResult {
    if (op->hasTrait<FillsSlot>() || isa<gpu::BarrierOp>(op))
      return op->emitOpError(
          "cannot be in a role with teams, which only consume; move it to "
          "another role, or use one team");
    auto take = dyn_cast<RingTakeOp>(op);
    if (take && !items->isAncestor(take) && takesFrom(*items, take.getRing()))
      return op->emitOpError("is run by all teams, but they take turns at this "
                             "ring in their items; use another ring");
    if (take && items->isAncestor(take) &&
        llvm::any_of(take.getRing().getUsers(), llvm::IsaPred<RingSkipOp>))
      return op->emitOpError("takes from a ring that the teams of another role "
                             "share; use a ring for each");
    return WalkResult::advance();
  });
  if (result.wasInterrupted() || failed(checkSkeleton(items)))
    return failure();
  return items;
}

static LogicalResult expandTeams(RewriterBase &rewriter, RoleOp role) {
  FailureOr<ForEachWorkOp> items = findItems(role);
  if (failed(items))
    return failure();
  int64_t teams = role.getTeams();
  Turns turns;
  items->walk([&](RingTakeOp take) { turns[take.getRing()]; });
  rewriter.setInsertionPoint(*role.getParentOp().getOps<RoleOp>().begin());
  auto type = rewriter.getType<RingType>(1, ArrayRef<SharedType>(),
                                         rewriter.getI32Type());
  for (SmallVector<Value> &turn : llvm::make_second_range(turns))
    while (static_cast<int64_t>(turn.size()) < teams)
      turn.push_back(
          RingOp::create(rewriter, role.getLoc(), type, /*cluster=*/nullptr));

  for (int64_t team : llvm::seq(teams)) {
    rewriter.setInsertionPoint(role);
    auto copy = cast<RoleOp>(rewriter.clone(*role));
    copy.setTeams(1);
    copy.setRoleName((role.getRoleName() + ", team " + Twine(team)).str());
    TWDialect::TeamAttrHelper(role.getContext())
        .setAttr(copy, rewriter.getI64IntegerAttr(team));
    specialize(rewriter, copy, team, teams, turns);
  }
  rewriter.eraseOp(role);
  return success();
}

namespace {
struct ExpandTeamsPass : tw::impl::ExpandTeamsPassBase<ExpandTeamsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](KernelOp kernel) {
      for (RoleOp role : llvm::to_vector(kernel.getOps<RoleOp>()))
        if (role.getTeams() > 1 && (failed(checkKernel(kernel)) ||
                                    failed(expandTeams(rewriter, role))))
          return signalPassFailure();
    });
  }
};
} // namespace
