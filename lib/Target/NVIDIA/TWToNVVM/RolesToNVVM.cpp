//===- RolesToNVVM.cpp - Roles as branches on the warp --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "RolesToNVVM.h"

#include "Blackwell/TensorMemory.h"
#include "Conversion/Utils/Refusal.h"
#include "Dialect/TW/Analysis/Instances.h"
#include "Dialect/TW/Analysis/ScheduleUses.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "KernelLowering.h"
#include "ProxyFences.h"
#include "Target/NVIDIA/Transforms/Prefetch.h"
#include "Target/NVIDIA/Transforms/Stagger.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "tilework/Dialect/TWNV/TWNV.h"

using namespace mlir;
using namespace mlir::tw;

static LogicalResult convertRoleBodies(KernelOp op, KernelLowering &kernel) {
  MLIRContext *context = op.getContext();
  TypeConverter converter;
  converter.addConversion([](Type type) { return type; });
  converter.addConversion(
      [&](SharedType) { return IntegerType::get(context, 32); });
  converter.addConversion(
      [&](SlotType) { return IntegerType::get(context, 32); });
  converter.addConversion(
      [&](OpenSlotType) { return IntegerType::get(context, 32); });

  RewritePatternSet patterns(context);
  kernel.mma.populate(converter, patterns, kernel);
  populateClusterPatterns(converter, patterns, kernel);
  populateRingPatterns(converter, patterns, kernel);
  populateSharedPatterns(converter, patterns, kernel);
  populateStorePatterns(converter, patterns, kernel);
  populateSubtilePatterns(converter, patterns, kernel);
  scf::populateSCFStructuralTypeConversions(converter, patterns);
  ConversionTarget target(*context);
  target.addIllegalOp<AwaitStoresOp, ClusterSumOp, MmaReceiveOp, RingFillOp,
                      RingGatherOp, RingReceiveOp, RingSendOp, RingSkipOp,
                      RoleBarrierOp, SettleOp, StoreAsyncOp>();
  target.markUnknownOpDynamicallyLegal(
      [&](Operation *other) { return converter.isLegal(other); });
  return convertOrRefuse(op, target, std::move(patterns), "on NVIDIA GPUs");
}

/// Initializes the barriers, and waits until all that use them see that.
static void emitSetup(NVVMBuilder &builder, KernelLowering &kernel) {
  auto onWarp = [&](SetupWarp warp, function_ref<void()> emit) {
    builder.ifThen((builder.wrap(kernel.warp) == warp) &
                       (builder.wrap(kernel.lane) == 0),
                   emit);
  };
  onWarp(kBarrierWarp, [&] {
    for (Operation *ring : llvm::make_first_range(kernel.plan.rings))
      emitRingSetup(builder, kernel, cast<RingOp>(ring));
    for (Operation *role : llvm::make_first_range(kernel.plan.roles))
      emitClusterSumSetup(builder, kernel, cast<RoleOp>(role));
    emitTensorBarrierSetup(builder, kernel);
    if (kernel.copy.usesAsyncProxy())
      builder.create<NVVM::FenceMbarrierInitOp>();
  });
  onWarp(kTensorMapWarp, [&] {
    for (Value map : kernel.tensorMaps.getMaps())
      builder.create<NVVM::PrefetchOp>(
          /*cacheLevel=*/nullptr, /*evictPriority=*/nullptr, map,
          /*predicate=*/Value(), /*tensormap=*/true);
  });
  // An arrival that released would cost a fence over all of the GPU's memory.
  if (kernel.rank)
    builder.create<NVVM::ClusterArriveRelaxedOp>(/*aligned=*/nullptr);
  // A pair allocates together, once both of its CTAs have started.
  bool allocatesInPair = kernel.plan.tensorMemory.ctaGroup == 2;
  if (allocatesInPair)
    builder.create<NVVM::ClusterWaitOp>(/*aligned=*/nullptr);
  emitTensorAllocation(builder, kernel);
  builder.create<gpu::BarrierOp>();
  if (kernel.rank && !allocatesInPair)
    builder.create<NVVM::ClusterWaitOp>(/*aligned=*/nullptr);
}

/// Asks L2 for the data of a fill with `tw.prefetch_steps`. The builder stands
/// before the roles.
static void emitPrefetch(NVVMBuilder &builder, KernelLowering &kernel,
                         RingFillOp fill) {
  IntegerAttr steps =
      TWDialect::PrefetchStepsAttrHelper(fill.getContext()).getAttr(fill);
  if (!steps || !fill.copiesRectangles())
    return;
  auto branch =
      builder.create<scf::IfOp>(builder.wrap(kernel.warp) == kPrefetchWarp);
  OpBuilder::InsertionGuard guard(builder.getOpBuilder());
  builder.getOpBuilder().setInsertionPoint(branch.thenYield());
  bool arrives = false;
  builder.onElectedThread([&] {
    arrives =
        replayFirstFills(builder, fill, steps.getInt(), [&](RingFillOp copy) {
          emitTmaPrefetch(builder, kernel, copy);
        });
  });
  // Passes since `tw-prefetch` may have changed the role.
  if (!arrives)
    branch.erase();
}

/// Lets the kernel start, and set itself up, while the previous one is ending.
/// The builder stands before the roles.
static void emitEarlyStart(NVVMBuilder &builder, KernelOp kernel,
                           Operation *firstAccess) {
  OpBuilder::InsertionGuard guard(builder.getOpBuilder());
  if (firstAccess)
    builder.getOpBuilder().setInsertionPoint(firstAccess);
  builder.create<NVVM::GriddepcontrolOp>(NVVM::GridDepActionKind::wait);
  kernel->setAttr(TWDialect::StartsEarlyAttrHelper::getNameStr(),
                  builder.getOpBuilder().getUnitAttr());
}

static void emitRole(RewriterBase &rewriter, KernelLowering &kernel,
                     RoleOp role, const RolePlan &plan) {
  NVVMBuilder builder(rewriter, role.getLoc());
  Int warp = builder.wrap(kernel.warp) - plan.firstWarp;
  Int isUsed = role.getTotalWarps() % kWarpgroupWarps == 0
                   ? builder.i1(true)
                   : warp < role.getTotalWarps();
  role.walk(
      [&](MarkOp mark) { mark.setFirstThread(plan.firstWarp * kWarpSize); });
  builder.ifThen(isUsed, [&] {
    SmallVector<Value, 1> replica;
    if (role.getReplicaIndex())
      replica.push_back(warp / role.getWarps());
    rewriter.inlineBlockBefore(role.getBody(), rewriter.getInsertionBlock(),
                               rewriter.getInsertionPoint(), replica);
    // The next kernel can start once a role of each CTA is done. Any earlier,
    // it would take the SMs that `max_ctas` leaves free.
    if (kernel.plan.chip.has(kEarlyStart))
      builder.create<NVVM::GriddepcontrolOp>(
          NVVM::GridDepActionKind::launch_dependents);
    kernel.copy.emitDrain(builder, plan);
    if (kernel.copy.usesAsyncProxy() &&
        llvm::any_of(kernel.plan.rings, [&](const auto &entry) {
          return entry.second.producer == role &&
                 (kernel.threadFilledRings.contains(entry.first) ||
                  cast<RingOp>(entry.first).getType().hasVectors());
        }))
      getCpAsyncLowering().emitDrain(builder, plan);
    emitRingDrains(builder, kernel, role);
    emitTensorDeallocation(builder, kernel, role);
  });
}

using PlannedRoles = ArrayRef<std::pair<Operation *, RolePlan>>;

/// Emits one chain of if and else, which ptxas needs to honor `setmaxnreg`.
/// `emit` handles the first of some roles, and those that `joins` it.
static void emitChain(RewriterBase &rewriter, KernelLowering &kernel,
                      PlannedRoles roles,
                      function_ref<bool(const RolePlan &)> joins,
                      function_ref<void(PlannedRoles)> emit) {
  OpBuilder::InsertionGuard guard(rewriter);
  while (true) {
    PlannedRoles rest = roles.drop_front().drop_while(
        [&](const auto &role) { return joins(role.second); });
    if (rest.empty())
      return emit(roles);
    IntBuilder builder(rewriter, roles.front().first->getLoc());
    auto branch = builder.create<scf::IfOp>(builder.wrap(kernel.warp) <
                                                rest.front().second.firstWarp,
                                            /*withElseRegion=*/true);
    rewriter.setInsertionPoint(branch.thenYield());
    emit(roles.drop_back(rest.size()));
    rewriter.setInsertionPoint(branch.elseYield());
    roles = rest;
  }
}

static void emitRoles(RewriterBase &rewriter, KernelLowering &kernel) {
  auto emitOne = [&](PlannedRoles one) {
    emitRole(rewriter, kernel, cast<RoleOp>(one[0].first), one[0].second);
  };
  auto emitWarpgroups = [&](PlannedRoles sharers) {
    int64_t own = sharers[0].second.registers,
            atEntry = kernel.plan.entryRegisters;
    if (atEntry != 0 && own != atEntry)
      NVVM::SetMaxRegisterOp::create(
          rewriter, sharers[0].first->getLoc(), own,
          own > atEntry ? NVVM::SetMaxRegisterAction::increase
                        : NVVM::SetMaxRegisterAction::decrease);
    emitChain(
        rewriter, kernel, sharers, [](const RolePlan &) { return false; },
        emitOne);
  };
  emitChain(
      rewriter, kernel, kernel.plan.roles.getArrayRef(),
      [](const RolePlan &plan) { return plan.warpgroups == 0; },
      emitWarpgroups);
}

static bool isSurelyInRange(const PartUse &use) {
  std::optional<std::vector<Instance>> instances =
      Instance::enumerate(use.op, nullptr);
  return instances && llvm::all_of(*instances, [&](Instance &instance) {
           std::optional<int64_t> part = instance.evaluate(use.part);
           return part >= 0 && part < use.countParts();
         });
}

LogicalResult tw::lowerRoles(KernelOp op, const KernelPlan &plan) {
  for (RoleOp role : findStaggeredRoles(op, plan))
    staggerReplicas(role);
  IRRewriter rewriter(op.getContext());
  Operation *firstRole = plan.roles.front().first;
  // The setup needs no array, so it need not wait for a long prologue, or for
  // the previous kernel with it.
  Operation *firstAccess = findFirstAccess(op, firstRole);
  bool hasLongPrologue = !op.getOps<gpu::BarrierOp>().empty();
  Operation *setupEnd = hasLongPrologue ? firstAccess : firstRole;
  rewriter.setInsertionPoint(setupEnd);
  NVVMBuilder builder(rewriter, op.getLoc());
  Type i32 = rewriter.getI32Type();

  auto sharedBase = builder.create<twnv::SharedBaseOp>();
  KernelLowering kernel(plan, sharedBase);
  auto [warp, lane] = divMod(
      builder.wrap(builder.create<gpu::ThreadIdOp>(gpu::Dimension::x)).to(i32),
      kWarpSize);
  kernel.warp = builder.broadcast(warp);
  kernel.lane = lane;
  if (contains<ClusterSumOp>(op) || plan.tensorMemory.ctaGroup == 2 ||
      llvm::any_of(llvm::make_second_range(plan.rings),
                   [](const RingPlan &ring) { return ring.countPeers() > 1; }))
    kernel.rank = builder.create<NVVM::ClusterId>(i32);
  op.walk([&](Operation *copy) {
    auto fill = dyn_cast<RingFillOp>(copy);
    if (copy->hasTrait<CopiesAsync>() && !(fill && kernel.copy.canCopy(fill)))
      kernel.threadFilledRings.insert(copy->getOperand(0).getDefiningOp());
  });
  rewriter.setInsertionPoint(firstRole);
  for (RoleOp role : op.getOps<RoleOp>()) {
    StoreAsyncOp overlapped;
    role.walk([&](StoreAsyncOp store) {
      if (TWDialect::OverlapsAttrHelper(op.getContext()).isAttrPresent(store))
        overlapped = store;
    });
    if (overlapped)
      deferStore(builder, overlapped);
    kernel.mma.prepare(kernel, role);
    if (alternatesBuffers(role))
      kernel.alternatingRoles.insert(role);
    if (contains<ClusterSumOp>(role))
      kernel.clusterPhases[role] = builder.createVariable();
  }
  for (const PartUse &use : findPartUses(op))
    if (isa<SharedLoadOp, SharedStoreOp>(use.op) && !isSurelyInRange(use))
      kernel.unprovenParts.insert(use.op);
  emitRingVariables(builder, kernel, op);
  if (kernel.copy.usesAsyncProxy())
    kernel.proxyCrossings = findProxyCrossings(
        op, /*threadsFeedMmas=*/!kernel.mma.isAsynchronous());
  if (plan.chip.hasTma())
    for (RoleOp role : op.getOps<RoleOp>())
      role.walk([&](RingFillOp fill) { emitPrefetch(builder, kernel, fill); });
  if (failed(convertRoleBodies(op, kernel)))
    return failure();
  op.walk([&](RoleThreadOp thread) {
    rewriter.setInsertionPoint(thread);
    rewriter.replaceOp(thread, Value(kernel.getThreadInRole(builder, thread)));
  });

  rewriter.setInsertionPoint(setupEnd);
  if (!plan.rings.empty() || plan.tensorMemory.columns != 0 || kernel.rank)
    emitSetup(builder, kernel);
  rewriter.setInsertionPoint(firstRole);
  if (plan.chip.has(kEarlyStart))
    emitEarlyStart(builder, op, firstAccess);
  emitRoles(rewriter, kernel);
  for (Operation *role : llvm::make_first_range(plan.roles))
    rewriter.eraseOp(role);
  return success();
}
