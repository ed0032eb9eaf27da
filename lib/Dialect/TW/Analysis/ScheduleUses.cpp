//===- ScheduleUses.cpp - What a launch does with a schedule --------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ScheduleUses.h"

#include "Sources.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tw;

Operation *tw::getEnclosingBody(Operation *op) {
  while (op->getParentOp() &&
         !isa<RoleOp, gpu::LaunchOp, FunctionOpInterface>(op))
    op = op->getParentOp();
  return op;
}

SmallVector<ScheduleUses> tw::findScheduleUses(Operation *root) {
  llvm::MapVector<std::pair<ScheduleOp, Operation *>, SmallVector<Operation *>>
      users;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<ForEachWorkOp, ScheduleUserOpInterface>(op))
      return;
    Operation *scope = getEnclosingBody(op);
    if (ScheduleOp schedule = findSchedule(op->getOperand(0)))
      users[{schedule, isa<RoleOp>(scope) ? scope->getParentOp() : scope}]
          .push_back(op);
  });
  return llvm::map_to_vector(users, [](auto &entry) {
    return ScheduleUses{entry.first.first, entry.first.second, entry.second};
  });
}

bool ScheduleUses::isQueue() {
  return schedule.getScheduler().getDispatch().drawsTickets(
      /*partsWait=*/false);
}

bool ScheduleUses::keepsLocks() {
  return !filter<TurnOp>().empty() ||
         (schedule.getScheduler().reducesInWorkspace() &&
          !filter<SplitCombineOp, SplitReduceOp>().empty());
}

Value ScheduleUses::getState() {
  Value counters = schedule.getCounters();
  return counters ? counters : schedule.getResult();
}

bool tw::isGuardRegion(Region &region) {
  Operation *parent = region.getParentOp();
  if (!region.hasOneBlock())
    return true;
  auto branch = dyn_cast<scf::IfOp>(parent);
  if (!branch)
    return !isa<ForEachWorkOp, scf::ForOp, scf::WhileOp>(parent) &&
           parent != getEnclosingBody(parent);
  return &region != &branch.getThenRegion() ||
         !isa_and_present<SplitCombineOp, SplitReduceOp, WorkIsLastOp,
                          WorkIsLiveOp, WorkIsValidOp>(
             branch.getCondition().getDefiningOp());
}

bool tw::isGuarded(Operation *op) {
  for (Operation *scope = getEnclosingBody(op); op != scope;
       op = op->getParentOp())
    if (isGuardRegion(*op->getParentRegion()))
      return true;
  return false;
}

SmallVector<Value> tw::getTerms(Value sum) {
  // Sums may share their operands, so a tree can be exponentially large.
  constexpr size_t kMaxTerms = 32;
  SmallVector<Value> terms = {sum};
  for (size_t i = 0; i < terms.size() && terms.size() < kMaxTerms;) {
    if (auto add = terms[i].getDefiningOp<arith::AddIOp>()) {
      terms[i] = add.getLhs();
      terms.push_back(add.getRhs());
    } else {
      ++i;
    }
  }
  return terms;
}

/// Returns the uses in `launch` that may have an effect on an array.
template <typename Effect>
static size_t countAccesses(Value memref, Operation *launch) {
  return llvm::count_if(memref.getUsers(), [&](Operation *user) {
    return launch->isAncestor(user) && !isa<MatchDimsOp>(user) &&
           (!isa<MemoryEffectOpInterface>(user) ||
            hasEffect<Effect>(user, memref) ||
            llvm::any_of(user->getResultTypes(), llvm::IsaPred<MemRefType>));
  });
}

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

/// Removes and returns the first term that is a given result of one of `OpTys`.
template <typename... OpTys>
static OpResult takeTerm(SmallVectorImpl<Value> &terms, unsigned result) {
  for (Value &term : terms) {
    auto found = dyn_cast<OpResult>(term);
    if (found && isa<OpTys...>(found.getOwner()) &&
        found.getResultNumber() == result) {
      terms.erase(&term);
      return found;
    }
  }
  return {};
}

template <typename StoreOpTy>
static std::optional<TileStore> matchStore(StoreOpTy op, ScheduleOp schedule) {
  TileStore store{op, {}, op.getTile().getType().getShape(), {}, {}, {}};
  auto async = dyn_cast<StoreAsyncOp>(op.getOperation());
  // Each split may add its own sums.
  if (store.shape.size() != 2 ||
      (op.getAdd() && schedule.getScheduler().isSplit()) ||
      (async && async.getInterleave() != 1))
    return std::nullopt;
  bool isMatrix = schedule.getSpace().isMatrix();
  for (unsigned dim : llvm::seq(isMatrix ? 2U : 1U)) {
    TileStore::Index &index = store.indices.emplace_back();
    index.value = op.getIndices().take_back(2)[dim];
    index.offsets = getTerms(index.value);
    index.anchor = takeTerm<WorkOriginOp, WorkPartOp>(index.offsets, dim);
    if (!index.anchor)
      return std::nullopt;
    Value work = index.anchor.getOwner()->getOperand(0);
    if (dim == 0 ? findSchedule(work) != schedule : work != store.work)
      return std::nullopt;
    store.work = work;
  }
  if (!isMatrix)
    store.sequenceStart = takeTerm<WorkGroupOp>(store.indices[0].offsets, 1);
  store.rowEnd = op.getRowEnd();
  return store;
}

llvm::MapVector<Value, SmallVector<TileStore>> ScheduleUses::findStores() {
  llvm::MapVector<Value, SmallVector<TileStore>> stores;
  launch->walk([&](Operation *op) {
    llvm::TypeSwitch<Operation *>(op).Case<StoreOp, StoreAsyncOp>(
        [&](auto typed) {
          if (std::optional<TileStore> store = matchStore(typed, schedule))
            stores[typed.getMemref()].push_back(*store);
        });
  });
  stores.remove_if([&](auto &entry) {
    // Other views of the same array may be written too.
    return findViewedArray(entry.first) != entry.first ||
           countAccesses<MemoryEffects::Write>(entry.first, launch) !=
               entry.second.size();
  });
  return stores;
}

//===----------------------------------------------------------------------===//
// Reads along K
//===----------------------------------------------------------------------===//

static bool isArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect>(op->getDialect());
}

/// Returns true if `offset` may count within an item's K, rather than say where
/// in the array all of K lies.
static bool isRelative(Value offset) {
  SetVector<Value> values;
  values.insert(offset);
  for (size_t i = 0; i < values.size(); ++i) {
    Value value = values[i];
    Operation *op = value.getDefiningOp();
    if (scf::ForOp loop = scf::getForInductionVarOwner(value))
      values.insert(loop.getLowerBound());
    else if (op && isArithmetic(op))
      values.insert_range(op->getOperands());
    else if (op ? !isa<WorkRangeOp>(op)
                : !isa<RoleOp>(value.getParentBlock()->getParentOp()))
      return false;
  }
  return true;
}

/// Returns the values that are the start of an item's K plus an offset.
static SetVector<Value> findPositions(WorkRangeOp range) {
  SetVector<Value> positions;
  positions.insert(range.getKBegin());
  for (size_t i = 0; i < positions.size(); ++i) {
    for (OpOperand &use : positions[i].getUses()) {
      Operation *user = use.getOwner();
      unsigned number = use.getOperandNumber();
      if (auto loop = dyn_cast<scf::ForOp>(user); loop && number == 0) {
        positions.insert(loop.getInductionVar());
      } else if (isa<arith::AddIOp>(user) ||
                 (isa<arith::SubIOp>(user) && number == 0)) {
        // What a loop adds to the value that it carries is its step.
        if (isRelative(user->getOperand(1 - number)) ||
            llvm::any_of(user->getUsers(), [](Operation *next) {
              return isa<scf::YieldOp>(next) &&
                     isa<LoopLikeOpInterface>(next->getParentOp());
            }))
          positions.insert(user->getResult(0));
      } else if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(user)) {
        positions.insert(user->getResult(0));
      } else if (!isa<scf::IfOp>(user->getParentOp()) ||
                 !isa<scf::YieldOp>(user)) {
        positions.insert_range(getForwarded(use));
      }
    }
  }
  return positions;
}

static bool feedsMma(Value tile) {
  SetVector<Value> tiles;
  tiles.insert(tile);
  for (size_t i = 0; i < tiles.size(); ++i) {
    for (Operation *user : tiles[i].getUsers()) {
      auto mma = dyn_cast<MmaOp>(user);
      if (mma && (mma.getA() == tiles[i] || mma.getB() == tiles[i]))
        return true;
      if (user->hasTrait<OpTrait::Elementwise>() ||
          isa<CastOp, QLoadOp, SharedNarrowOp>(user))
        tiles.insert_range(user->getResults());
    }
  }
  return false;
}

static bool feedsMma(RingFillOp fill, size_t tile) {
  return llvm::any_of(fill.getRing().getUsers(), [&](Operation *user) {
    auto take = dyn_cast<RingTakeOp>(user);
    return take && feedsMma(take.getTiles()[tile]);
  });
}

SmallVector<KReads> ScheduleUses::findReads() {
  DenseMap<Value, WorkRangeOp> ranges;
  for (Operation *op : filter<WorkRangeOp>())
    for (Value position : findPositions(cast<WorkRangeOp>(op)))
      ranges[position] = cast<WorkRangeOp>(op);

  llvm::MapVector<std::pair<Value, size_t>, SmallVector<KRead>> reads;
  auto add = [&](Operation *op, Value memref, ValueRange indices,
                 ArrayRef<int64_t> shape, bool feedsMma) {
    for (auto [dim, position, depth] :
         llvm::enumerate(indices.take_back(shape.size()), shape))
      if (WorkRangeOp range = ranges.lookup(position))
        reads[{memref, shape.size() - dim}].push_back(
            {op, range, position, depth, feedsMma});
  };
  launch->walk([&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op))
      add(op, load.getMemref(), load.getIndices(), load.getType().getShape(),
          feedsMma(load.getTile()));
    if (auto fill = dyn_cast<RingFillOp>(op); fill && fill.copiesRectangles())
      for (auto [i, tile] :
           llvm::enumerate(fill.getRing().getType().getTiles()))
        if (tile.getSourceElementType() == tile.getElementType())
          add(op, fill.getSources()[i], fill.getIndices()[i], tile.getShape(),
              feedsMma(fill, i));
  });
  return llvm::map_to_vector(reads, [&](auto &entry) {
    return KReads{entry.second, entry.first.first,
                  static_cast<int64_t>(entry.first.second),
                  countAccesses<MemoryEffects::Read>(
                      entry.first.first, launch) == entry.second.size()};
  });
}

/// Returns true if the side that `branch` takes may decide what a tile holds.
static bool mayChangeSums(scf::IfOp branch) {
  if (!llvm::all_of(branch.getResultTypes(),
                    [](Type type) { return type.isIntOrIndexOrFloat(); }))
    return true;
  return branch
      ->walk([](Operation *op) {
        bool isHarmless =
            op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
            isMemoryEffectFree(op) ||
            isa<ExpectOp, MarkOp, StoreAsyncOp, gpu::PrintfOp>(op);
        return isHarmless ? WalkResult::advance() : WalkResult::interrupt();
      })
      .wasInterrupted();
}

bool ScheduleUses::mayMask() {
  SetVector<Value> ends;
  for (Operation *range : filter<WorkRangeOp>())
    ends.insert(cast<WorkRangeOp>(range).getKEnd());
  for (size_t i = 0; i < ends.size(); ++i) {
    for (OpOperand &use : ends[i].getUses()) {
      Operation *user = use.getOwner();
      // Whether the range is empty says nothing about a tile.
      if (auto range = ends[i].getDefiningOp<WorkRangeOp>();
          range && isa<arith::CmpIOp>(user) &&
          llvm::is_contained(user->getOperands(), range.getKBegin()))
        continue;
      if (isArithmetic(user))
        ends.insert_range(user->getResults());
      else if (isa<scf::ConditionOp, scf::ForOp, scf::WhileOp, scf::YieldOp>(
                   user))
        ends.insert_range(getForwarded(use));
      else if (auto branch = dyn_cast<scf::IfOp>(user);
               branch && !mayChangeSums(branch))
        ends.insert_range(branch.getResults());
      else if (!isa<ExpectOp, LoadOp, MarkOp, RingFillOp, gpu::PrintfOp>(user))
        return true;
    }
  }
  return false;
}

bool ScheduleUses::sumsSplits() {
  return schedule.getScheduler().isSplit() &&
         (!filter<SplitReduceOp>().empty() || contains<MmaOp>(launch)) &&
         !mayMask();
}

//===----------------------------------------------------------------------===//
// Parts
//===----------------------------------------------------------------------===//

std::string PartUse::describe() const {
  if (isa<SplitCombineOp>(op))
    return llvm::formatv("the op has only {0}", countParts());
  return llvm::formatv("a {0}x{1} tile has only {2} part{3} of {4}x{5}",
                       whole[0], whole[1], countParts(),
                       countParts() == 1 ? "" : "s", shape[0], shape[1]);
}

SmallVector<PartUse> tw::findPartUses(Operation *root) {
  SmallVector<PartUse> uses;
  auto add = [&](Operation *op, Value part, std::array<int64_t, 2> whole,
                 ArrayRef<int64_t> shape) {
    // Lowering refuses a tile that does not fall into even parts.
    if (part && shape.size() == 2 && whole[0] % shape[0] == 0 &&
        whole[1] % shape[1] == 0)
      uses.push_back({op, part, whole, {shape[0], shape[1]}});
  };
  auto addOfItem = [&](Operation *op, auto user, RankedTensorType tile) {
    if (ScheduleOp schedule = findSchedule(user.getWork()))
      add(op, user.getPart(), schedule.getItemShape(), tile.getShape());
  };
  root->walk([&](Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](MmaOp mma) {
          add(op, mma.getPart(), mma.getProductShape(),
              mma.getTileType().getShape());
        })
        .Case([&](MmaReceiveOp receive) {
          ArrayRef<int64_t> sum =
              receive.getRing().getType().getSum().getShape();
          add(op, receive.getPart(), {sum[0], sum[1]},
              receive.getType().getShape());
        })
        .Case<SharedLoadOp, SharedStoreOp>([&](auto access) {
          auto toMatrix = [](ArrayRef<int64_t> shape) {
            return std::array{shape.size() == 2 ? shape.front() : 1,
                              shape.back()};
          };
          SmallVector<int64_t> shape(access.getTile().getType().getShape());
          if (access.getTransposed())
            std::reverse(shape.begin(), shape.end());
          add(op, access.getPart(),
              toMatrix(access.getShared().getType().getShape()),
              toMatrix(shape));
        })
        .Case([&](SplitCombineOp combine) {
          add(op, combine.getPart(),
              {static_cast<int64_t>(combine.getParts()), 1}, {1, 1});
        })
        .Case([&](SplitReduceOp reduce) {
          addOfItem(op, reduce, reduce.getTile().getType());
        })
        .Case<StoreOp, StoreAsyncOp>([&](auto store) {
          for (Value index : store.getIndices()) {
            SmallVector<Value> terms = getTerms(index);
            if (OpResult row = takeTerm<WorkPartOp>(terms, 0)) {
              auto part = cast<WorkPartOp>(row.getOwner());
              addOfItem(op, part, part.getTile());
            }
          }
        });
  });
  return uses;
}

LogicalResult tw::checkTakesCombiner(SchedulerAttr scheduler,
                                     SplitCombineOp op) {
  if (!scheduler.isSplit() || scheduler.getReduction().takesCombiner())
    return success();
  return op.emitOpError() << "cannot use " << scheduler.getReduction()
                          << ", which only adds; use last_arriver, tree or "
                             "ordered";
}
