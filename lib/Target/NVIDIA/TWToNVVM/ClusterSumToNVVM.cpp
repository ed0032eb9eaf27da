//===- ClusterSumToNVVM.cpp - Sums through a cluster ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Each CTA but the first puts its tile into its own buffer, and waits until the
// first has read it there. So one buffer serves any size of cluster, and no CTA
// leaves while it is needed.

#include "KernelLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tilework/Dialect/TWNV/TWNV.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// The addresses of one replica's buffer and barriers.
struct Buffer {
  Buffer(IntBuilder &builder, KernelLowering &kernel, RoleOp role,
         Int replica) {
    const RolePlan &plan = kernel.plan.roles.find(role)->second;
    data = builder.wrap(kernel.sharedBase) + plan.clusterOffset +
           replica * (plan.clusterBytes + kClusterBarrierBytes);
    written = data + plan.clusterBytes;
    read = written + kBarrierBytes;
  }

  Int data;
  /// The first CTA waits at one, and each other CTA at the other.
  Int written, read;
};

class ClusterSum {
public:
  ClusterSum(NVVMBuilder &builder, KernelLowering &kernel, ClusterSumOp op)
      : builder(builder), kernel(kernel), role(op->getParentOfType<RoleOp>()),
        threads(static_cast<int64_t>(role.getWarps()) * kWarpSize),
        thread(builder.makeOpaque(kernel.getThreadInRole(builder, op))),
        buffer(builder, kernel, role, thread / threads),
        type(getShareType(op.getType())),
        share(builder.wrap(builder.create<ToVectorOp>(type, op.getTile()))) {}

  Value emit() {
    Value variable = kernel.clusterPhases.at(role);
    phase = builder.read(variable);
    builder.write(variable, phase ^ 1);
    return builder.branch(
        builder.wrap(kernel.rank) == 0, share,
        [&] { return SmallVector<Int>{addOthers()}; },
        [&] {
          offer();
          return SmallVector<Int>{share};
        })[0];
  }

private:
  /// Visits the registers of each access, and their place in the buffer.
  void forEachChunk(function_ref<void(int64_t, int64_t, Int)> visit) {
    constexpr int64_t kRegisters = SharedLayout::kChunkBytes / 4;
    Int own = buffer.data + thread % threads * SharedLayout::kChunkBytes;
    for (int64_t first = 0; first < type.getNumElements(); first += kRegisters)
      visit(first, std::min(kRegisters, type.getNumElements() - first),
            own + first * threads * 4);
  }

  /// Arrives for the warp, at the barrier of the CTA that each lane may name.
  void arrive(Int barrier, Int isNamed) {
    builder.syncWarp();
    builder.ifThen(isNamed, [&] {
      builder.arriveInCluster(barrier, builder.wrap(kernel.lane));
    });
  }

  void offer() {
    forEachChunk([&](int64_t first, int64_t count, Int address) {
      builder.create<LLVM::StoreOp>(
          builder.create<vector::ExtractStridedSliceOp>(share, first, count, 1),
          builder.sharedPointer(address), SharedLayout::kChunkBytes);
    });
    arrive(buffer.written, builder.wrap(kernel.lane) == 0);
    builder.waitInCluster(buffer.read, phase,
                          "the first CTA of its cluster to add its tile");
  }

  Int addOthers() {
    builder.waitInCluster(buffer.written, phase,
                          "the other CTAs of its cluster to offer their tiles");
    int64_t size = kernel.plan.clusterSize;
    auto addOne = [&](ArrayRef<Int> state) {
      SmallVector<Value> terms;
      forEachChunk([&](int64_t, int64_t count, Int address) {
        Value chunk = builder.create<LLVM::LoadOp>(
            VectorType::get(count, type.getElementType()),
            builder.remotePointer(address, state[0]),
            SharedLayout::kChunkBytes);
        llvm::append_range(
            terms, builder.create<vector::ToElementsOp>(chunk).getElements());
      });
      Value sum = builder.create<arith::AddFOp>(
          state[1], builder.create<vector::FromElementsOp>(type, terms));
      return SmallVector<Int>{state[0] + 1, builder.wrap(sum)};
    };
    Int total = builder.whileLoop(
        {builder.i32(1), share},
        [&](ArrayRef<Int> state) { return state[0] < size; }, addOne)[1];
    arrive(buffer.read, builder.wrap(kernel.lane) - 1 < size - 1);
    return total;
  }

  NVVMBuilder &builder;
  KernelLowering &kernel;
  RoleOp role;
  int64_t threads;
  Int thread;
  Buffer buffer;
  VectorType type;
  Int share, phase;
};

struct ClusterSumLowering : KernelPattern<ClusterSumOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(ClusterSumOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    if (kernel.plan.clusterSize == 1)
      rewriter.replaceOp(op, op.getTile());
    else
      rewriter.replaceOpWithNewOp<FromVectorOp>(
          op, op.getType(), ClusterSum(builder, kernel, op).emit());
    return success();
  }
};
} // namespace

void tw::emitClusterSumSetup(NVVMBuilder &builder, KernelLowering &kernel,
                             RoleOp role) {
  if (!kernel.clusterPhases.contains(role) || kernel.plan.clusterSize == 1)
    return;
  auto warps = static_cast<int64_t>(role.getWarps());
  for (int64_t replica : llvm::seq(static_cast<int64_t>(role.getReplicas()))) {
    Buffer buffer(builder, kernel, role, builder.i32(replica));
    for (auto [barrier, arrivals] :
         {std::pair(buffer.written, warps * (kernel.plan.clusterSize - 1)),
          std::pair(buffer.read, warps)})
      builder.initializeBarrier(barrier, arrivals);
  }
}

void tw::populateClusterPatterns(const TypeConverter &converter,
                                 RewritePatternSet &patterns,
                                 KernelLowering &kernel) {
  patterns.add<ClusterSumLowering>(converter, patterns.getContext(), kernel);
}
