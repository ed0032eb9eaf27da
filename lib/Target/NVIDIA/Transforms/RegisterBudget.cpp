//===- RegisterBudget.cpp - Registers for each role -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelPlan.h"

#include "Dialect/TW/Analysis/Sources.h"
#include "Dialect/TW/Analysis/SumChains.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// A lower bound on the registers per thread that a role's tiles take.
struct Demand {
  int64_t registers = 0;
  /// The op at which the bound is reached.
  Operation *peak = nullptr;
};
} // namespace

static int64_t countRegisters(VectorType share) {
  return llvm::divideCeilSigned(
      share.getNumElements() * share.getElementTypeBitWidth(), 32);
}

static int64_t countRegisters(Value value) {
  Type type = value.getType();
  // A variable that holds a thread's share lives in registers too.
  if (auto variable = dyn_cast<MemRefType>(type))
    if (auto share = dyn_cast<VectorType>(variable.getElementType()))
      return countRegisters(share);
  if (auto pending = dyn_cast<PendingType>(type))
    type = pending.getTile();
  Operation *source = value.getDefiningOp();
  if ((!isTile(type) && !isa<QBufferType>(type)) ||
      isa_and_present<BroadcastOp, SplatOp, MmaZeroOp>(source) ||
      (source && source->hasTrait<OpTrait::ConstantLike>()))
    return 0;
  return countRegisters(getShareType(type));
}

bool tw::holdsTiles(RoleOp role) {
  return containsIf(role, [](Operation *op) {
    return llvm::any_of(op->getResultTypes(), isTile) ||
           llvm::any_of(op->getOperandTypes(), isTile);
  });
}

/// When a sum is loaded from tensor memory, the other sums are still there, and
/// the values for its rows or columns may be read as they are needed.
static bool isHeldAtLoad(Type type) {
  return !isa<PendingType>(type) &&
         !isa_and_present<ColumnsLayoutAttr, RowsLayoutAttr>(
             getLayoutAttr(type));
}

/// Counts only where a sum enters the registers. Elsewhere ptxas works through
/// a chain of elementwise ops a few elements at a time, without holding whole
/// tiles.
static Demand measureDemand(RoleOp role, const Chip &chip) {
  Demand demand;
  Liveness liveness(role);
  role.walk([&](Operation *op) {
    if (chip.hasTcgen05() ? !isa<AwaitOp, MmaReceiveOp>(op) : !isa<MmaOp>(op))
      return;
    DenseSet<Value> live = findLiveAcross(liveness, op);
    live.insert(op->getResult(0));
    role.walk([&](memref::StoreOp store) {
      if (store.getMemref().getDefiningOp<memref::AllocaOp>())
        live.insert(store.getMemref());
    });
    int64_t registers = 0;
    for (Value value : live)
      if (!chip.hasTcgen05() || isHeldAtLoad(value.getType()))
        registers += countRegisters(value);
    if (registers > demand.registers) {
      demand.registers = registers;
      demand.peak = op;
    }
  });
  return demand;
}

static LogicalResult checkDemand(RoleOp role, const Demand &demand,
                                 int64_t budget, int64_t atEntry,
                                 const Chip &chip) {
  if (!demand.peak)
    return success();
  if (countSpareRegisters(budget, demand.registers) < 0) {
    InFlightDiagnostic error = role.emitOpError()
                               << "'" << role.getRoleName() << "' needs "
                               << demand.registers + kRegisterOverhead
                               << " registers per thread, but has " << budget;
    StringRef advice = " or use fewer warps";
    // No thread can have more.
    if (countSpareRegisters(roundRegistersDown(255), demand.registers) < 0)
      advice = " or divide them among more replicas, with 'part'";
    else if (role.getRegs() && chip.has(kRegisterReallocation))
      advice = " or raise 'regs'";
    error.attachNote(demand.peak->getLoc())
        << "tiles take " << demand.registers << " here; make them smaller"
        << advice;
    return error;
  }
  if (!chip.hasWgmma())
    return success();
  // ptxas holds a single `wgmma` to the count at entry.
  WalkResult result = role.walk([&](MmaOp mma) -> WalkResult {
    int64_t n = getInstructionShape(mma.getTileType())[1];
    int64_t widest = std::min(
        kMaxMmaWidth, roundRegistersDown(2 * (atEntry - kRegisterOverhead)));
    if (n <= widest)
      return WalkResult::advance();
    return mma.emitOpError()
           << "is " << n << " wide, but with this many threads "
           << "an MMA can be at most " << widest
           << " wide; use a narrower tile or fewer warps";
  });
  return failure(result.wasInterrupted());
}

LogicalResult tw::planRegisters(KernelOp kernel, const Chip &chip,
                                KernelPlan &plan) {
  RegisterPool registers(plan.threads);
  int64_t atEntry = registers.getCountAtEntry(), pool = registers.getSize();
  int64_t taken = 0, flexibleWarpgroups = 0;
  DenseMap<Operation *, Demand> demands;
  for (auto &[op, rolePlan] : plan.roles) {
    auto role = cast<RoleOp>(op);
    demands[op] = measureDemand(role, chip);
    if (role.getRegs() && chip.has(kRegisterReallocation))
      rolePlan.registers = role.getRegsAttr().getInt();
    else if (!holdsTiles(role))
      rolePlan.registers = kLightRoleRegisters;
    else
      flexibleWarpgroups += rolePlan.warpgroups;
    taken += rolePlan.registers * rolePlan.warpgroups;
  }
  if (int64_t needed = taken + flexibleWarpgroups * kLightRoleRegisters;
      needed > pool)
    return kernel.emitOpError()
           << "has roles that ask for " << needed * kWarpgroupSize
           << " registers, but " << plan.threads << " threads share "
           << pool * kWarpgroupSize << " on " << chip.name
           << "; lower their 'regs' by " << needed - pool
           << ", summed over warpgroups";

  // Reallocation fixes the count at entry, so do it only if it helps.
  bool reallocates =
      llvm::any_of(kernel.getOps<RoleOp>(),
                   [](RoleOp role) { return role.getRegs().has_value(); }) ||
      registers.gainsByReallocation(taken, flexibleWarpgroups);
  reallocates &= chip.has(kRegisterReallocation);
  // Left to itself, ptxas would spill to fit a second CTA of `mma.sync` warps.
  if (reallocates || (chip.hasMmaSync() && contains<MmaOp>(kernel)))
    plan.entryRegisters = atEntry;
  for (auto &[op, rolePlan] : plan.roles) {
    if (!reallocates)
      rolePlan.registers = atEntry;
    else if (rolePlan.registers == 0)
      rolePlan.registers = registers.share(taken, flexibleWarpgroups);
    // A reduction loads partial tiles into whatever is left.
    if (!contains<ClusterSumOp, PartialAddOp, PartialLoadOp>(op))
      rolePlan.spareRegisters =
          countSpareRegisters(rolePlan.registers, demands[op].registers);
    if (failed(checkDemand(cast<RoleOp>(op), demands[op], rolePlan.registers,
                           atEntry, chip)))
      return failure();
  }
  return success();
}
