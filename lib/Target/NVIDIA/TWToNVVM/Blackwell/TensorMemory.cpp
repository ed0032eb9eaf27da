//===- TensorMemory.cpp - Tensor memory, and who issues MMAs --------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMemory.h"

#include "Dialect/TW/Analysis/SumChains.h"
#include "Target/NVIDIA/Descriptors.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tilework/Dialect/TWNV/TWNV.h"

using namespace mlir;
using namespace mlir::tw;

/// Returns the address of a word or a barrier that goes with tensor memory.
static Int locateTensorState(NVVMBuilder &builder, KernelLowering &kernel,
                             int64_t offset) {
  return builder.wrap(kernel.sharedBase) +
         (kernel.plan.tensorMemory.offset + offset);
}

//===----------------------------------------------------------------------===//
// Issuing and ordering
//===----------------------------------------------------------------------===//

Int TensorCores::isFirstWarp() { return getWarp() % countGroupWarps() == 0; }

Int TensorCores::isIssuer() {
  return isPair ? isFirstWarp() & (builder.wrap(kernel.rank) == 0)
                : isFirstWarp();
}

void TensorCores::onIssuingThread(function_ref<void()> emit) {
  builder.ifThen(isIssuer(), [&] { builder.onElectedThread(emit); });
}

void TensorCores::fenceBeforeSync() {
  builder.create<NVVM::Tcgen05FenceOp>(
      NVVM::Tcgen05FenceKind::BEFORE_THREAD_SYNC);
}

void TensorCores::fenceAfterSync() {
  builder.create<NVVM::Tcgen05FenceOp>(
      NVVM::Tcgen05FenceKind::AFTER_THREAD_SYNC);
}

void TensorCores::commit(Int barrier, Value mask) {
  if (isPair)
    mask = builder.constant(0b11, builder.getOpBuilder().getI16Type());
  builder.create<NVVM::Tcgen05CommitOp>(builder.sharedPointer(barrier), mask,
                                        getCtaGroup());
}

void TensorCores::arrive(Int barrier, int64_t ctas, bool ordersWrites) {
  fenceBeforeSync();
  builder.syncWarp();
  Int lane = builder.wrap(kernel.lane);
  builder.ifThen(lane < ctas, [&] {
    if (isPair && ordersWrites)
      builder.arriveInCluster(barrier, lane);
    else if (isPair)
      builder.arriveRemotely(barrier, lane);
    else
      builder.arrive(barrier);
  });
}

void TensorCores::awaitArrivals(Int barrier, Int parity, bool ordersWrites,
                                const Twine &awaited) {
  if (isPair && ordersWrites)
    builder.waitInCluster(barrier, parity, awaited);
  else
    emitWait(builder, kernel, barrier, parity, /*nanoseconds=*/0, awaited);
}

void tw::emitCommittedRelease(NVVMBuilder &builder, KernelLowering &kernel,
                              RingReleaseOp op, Int barrier) {
  Operation *ring = kernel.releasedRings.at(op);
  const RingPlan &plan = kernel.getRingPlan(ring);
  if (llvm::is_contained(plan.unreadReleases, op.getOperation()))
    return emitRelease(builder, kernel, ring, barrier, builder.i1(true));
  TensorCores cores(builder, kernel, op.getOperation());
  // The commit stands in for the arrival of the first warp.
  Int arrives = !cores.isFirstWarp();
  // A pair's commit says nothing of the second CTA's warp, so it replaces only
  // one of two arrivals.
  if (plan.arrivalsPerWarp == 2)
    arrives = arrives | (builder.wrap(kernel.lane) == 0);
  emitRelease(builder, kernel, ring, barrier, arrives);
  cores.onIssuingThread([&] {
    Value mask;
    if (plan.countPeers() > 1)
      mask = findPeers(builder, kernel, plan)
                 .to(builder.getOpBuilder().getI16Type());
    cores.commit(barrier, mask);
  });
}

//===----------------------------------------------------------------------===//
// Addresses
//===----------------------------------------------------------------------===//

Int TensorCores::locateBuffer(const SumPlan &sum, Int buffer) {
  // Hoisted out of the loops, all addresses would overflow the uniform
  // registers.
  Int address =
      builder.makeOpaque(builder.wrap(kernel.tensorVariables.at(role).base)) +
      sum.column + buffer * sum.bufferColumns;
  if (sum.ring)
    return address;
  Int replica = getWarp() / static_cast<int64_t>(role.getWarps());
  return address + plan.column +
         (plan.sharesColumns ? locateTensorBlock(replica, plan.replicaColumns)
                             : replica * plan.replicaColumns);
}

Int TensorCores::locateBarriers(Int group, Int index) {
  return locateTensorState(builder, kernel, plan.barrierOffset) +
         (group * plan.barrierPairs + index) * (2 * kBarrierBytes);
}

Int TensorCores::locateOwnLanes(Int address, Int block, int64_t words) {
  Int firstLane = builder.wrap(kernel.warp) % kWarpgroupWarps * kWarpSize;
  return address + encodeTensorAddress(firstLane, builder.i32(0)) +
         locateTensorBlock(block, countBlockColumns(words));
}

Value TensorCores::toPointer(Int address) {
  return builder.create<LLVM::IntToPtrOp>(
      builder.getOpBuilder().getType<LLVM::LLVMPointerType>(
          static_cast<unsigned>(NVVM::NVVMMemorySpace::Tensor)),
      Value(address));
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

/// Cuts the columns of a block into accesses, each of a power of two. A thread
/// gets a register for every two columns.
static void forEachTensorAccess(int64_t columns, bool isReceived,
                                function_ref<void(int64_t, int64_t)> visit) {
  // An access takes an aligned run of registers. Where sums come and go beside
  // other tiles, ptxas spills to make room for long runs.
  int64_t most = isReceived ? 64 : columns <= 128 ? 16 : 8;
  for (int64_t first = 0, count = 0; first < columns; first += count) {
    count = std::min<int64_t>(most, llvm::bit_floor<uint64_t>(columns - first));
    visit(first, count);
  }
}

Value TensorCores::load(const SumPlan &sum, Int buffer, RankedTensorType tile,
                        Int firstBlock, Int firstColumn) {
  Type i32 = builder.getOpBuilder().getI32Type();
  auto [m, n] = getInstructionShape(tile);
  Int address = locateBuffer(sum, buffer);
  SmallVector<Value> pieces;
  for (int64_t block : llvm::seq(m / WgmmaLayoutAttr::kBlockRows)) {
    Int start = locateOwnLanes(address, firstBlock + block,
                               getInstructionShape(sum.tile)[1]) +
                firstColumn;
    forEachTensorAccess(n, sum.ring, [&](int64_t first, int64_t count) {
      pieces.push_back(builder.create<NVVM::Tcgen05LdOp>(
          VectorType::get(count / 2, i32), /*pack=*/false,
          NVVM::Tcgen05LdStShape::SHAPE_16X256B, toPointer(start + first),
          /*offset=*/Value()));
    });
  }
  builder.create<NVVM::Tcgen05WaitOp>(NVVM::Tcgen05WaitKind::LOAD);

  SmallVector<Value> words;
  for (Value piece : pieces)
    llvm::append_range(
        words, builder.create<vector::ToElementsOp>(piece).getElements());
  VectorType share = getShareType(tile);
  // The wait has no operands, so a pin keeps the uses behind it.
  return builder.create<twnv::PinOp>(builder.create<vector::BitCastOp>(
      share, builder.create<vector::FromElementsOp>(share.clone(i32), words)));
}

void TensorCores::store(NVVM::Tcgen05LdStShape shape, Int address,
                        ArrayRef<Value> words) {
  auto emitStore = [&](int64_t first, int64_t count) {
    Value piece = builder.create<vector::FromElementsOp>(
        VectorType::get(count / 2, words.front().getType()),
        words.slice(first / 2, count / 2));
    builder.create<NVVM::Tcgen05StOp>(/*unpack=*/false, shape,
                                      toPointer(address + first), piece,
                                      /*offset=*/Value());
  };
  forEachTensorAccess(2 * static_cast<int64_t>(words.size()),
                      /*isReceived=*/false, emitStore);
}

void TensorCores::storeSum(Int address, Value tile) {
  auto [m, n] = getInstructionShape(cast<RankedTensorType>(tile.getType()));
  SmallVector<Value> words =
      builder.unpack(tile, builder.getOpBuilder().getI32Type());
  for (int64_t block : llvm::seq(m / WgmmaLayoutAttr::kBlockRows))
    store(NVVM::Tcgen05LdStShape::SHAPE_16X256B,
          locateOwnLanes(address, builder.i32(block), n),
          ArrayRef(words).slice(block * n / 2, n / 2));
}

void TensorCores::storeOperand(Int address, MmaOp op, Value a) {
  constexpr int64_t kStepWords = 4;
  auto [m, k] = op.getShapeOfA();
  RegisterLayout layout = getLayout(a.getType());
  SmallVector<Value> words =
      builder.unpack(a, builder.getOpBuilder().getI32Type());
  for (int64_t block : llvm::seq(m / WgmmaLayoutAttr::kBlockRows)) {
    SmallVector<Value> own;
    for (int64_t first = 0; first < k; first += op.getInstructionDepth())
      llvm::append_range(own,
                         ArrayRef(words).slice(
                             layout.findRegister(
                                 {block * WgmmaLayoutAttr::kBlockRows, first}) /
                                 2,
                             kStepWords));
    // A column holds two elements, so this shape has the order of A's
    // registers.
    store(NVVM::Tcgen05LdStShape::SHAPE_16X128B,
          locateOwnLanes(address, builder.i32(block), k / 2), own);
  }
}

//===----------------------------------------------------------------------===//
// Allocation
//===----------------------------------------------------------------------===//

void tw::emitTensorBarrierSetup(NVVMBuilder &builder, KernelLowering &kernel) {
  const TensorMemoryPlan &plan = kernel.plan.tensorMemory;
  int64_t warps = 0;
  for (auto &[op, rolePlan] : plan.roles) {
    auto role = cast<RoleOp>(op);
    TensorCores cores(builder, kernel, role);
    warps += role.getTotalWarps();
    for (int64_t group :
         llvm::seq(role.getTotalWarps() / cores.countGroupWarps())) {
      for (int64_t index : llvm::seq(rolePlan.barrierPairs)) {
        Int ready =
            cores.locateBarriers(builder.i32(group), builder.i32(index));
        builder.initializeBarrier(ready,
                                  cores.countGroupWarps() * plan.ctaGroup);
        builder.initializeBarrier(ready + kBarrierBytes, 1);
      }
    }
  }
  if (warps != 0)
    builder.initializeBarrier(
        locateTensorState(builder, kernel, TensorMemoryPlan::kEndOffset),
        warps * plan.ctaGroup);
}

void tw::emitTensorAllocation(NVVMBuilder &builder, KernelLowering &kernel) {
  const TensorMemoryPlan &plan = kernel.plan.tensorMemory;
  if (plan.columns == 0)
    return;
  auto role = cast<RoleOp>(plan.roles.front().first);
  TensorCores cores(builder, kernel, role);
  builder.ifThen(
      builder.wrap(kernel.warp) == kernel.plan.roles.lookup(role).firstWarp,
      [&] {
        Value address = builder.sharedPointer(locateTensorState(
            builder, kernel, TensorMemoryPlan::kAddressOffset));
        builder.create<NVVM::Tcgen05AllocOp>(address, builder.i32(plan.columns),
                                             cores.getCtaGroup());
        builder.create<NVVM::Tcgen05RelinquishAllocPermitOp>(
            cores.getCtaGroup());
        cores.fenceBeforeSync();
      });
}

void tw::emitTensorDeallocation(NVVMBuilder &builder, KernelLowering &kernel,
                                RoleOp role) {
  const TensorMemoryPlan &plan = kernel.plan.tensorMemory;
  if (!plan.roles.contains(role))
    return;
  Int end = locateTensorState(builder, kernel, TensorMemoryPlan::kEndOffset);
  TensorCores cores(builder, kernel, role);
  cores.arrive(end, plan.ctaGroup, /*ordersWrites=*/false);
  if (role != plan.roles.front().first)
    return;
  // With the allocation's own test, ptxas would keep its result until now.
  Int warp = builder.makeOpaque(builder.wrap(kernel.warp));
  builder.ifThen(warp <= kernel.plan.roles.lookup(role).firstWarp, [&] {
    cores.awaitArrivals(end, builder.i32(0), /*ordersWrites=*/false,
                        "all roles to be done with tensor memory");
    cores.fenceAfterSync();
    Value address =
        cores.toPointer(builder.wrap(kernel.tensorVariables.at(role).base));
    builder.create<NVVM::Tcgen05DeallocOp>(address, builder.i32(plan.columns),
                                           cores.getCtaGroup());
  });
}

void tw::emitTensorVariables(KernelLowering &kernel, RoleOp role) {
  if (!kernel.plan.tensorMemory.roles.contains(role))
    return;
  OpBuilder opBuilder(kernel.plan.roles.front().first);
  NVVMBuilder builder(opBuilder, role.getLoc());
  KernelLowering::TensorVariables &variables = kernel.tensorVariables[role];
  variables.phases = builder.createVariable();
  variables.occupied = builder.createVariable();
  opBuilder.setInsertionPointToStart(role.getBody());
  TensorCores(builder, kernel, role).fenceAfterSync();
  variables.base = builder.create<LLVM::LoadOp>(
      opBuilder.getI32Type(),
      builder.sharedPointer(locateTensorState(
          builder, kernel, TensorMemoryPlan::kAddressOffset)));
}
