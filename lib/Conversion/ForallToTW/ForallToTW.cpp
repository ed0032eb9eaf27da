//===- ForallToTW.cpp - scf.forall under a scheduler ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ForallToTW.h"

#include "Conversion/Utils/HostCode.h"
#include "Support/Resources.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tilework/Conversion/Passes.h"

#include <numeric>

namespace mlir::tw {
#define GEN_PASS_DEF_CONVERTFORALLTOTWPASS
#include "tilework/Conversion/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

namespace {
/// The iterations of an `scf.forall`, numbered with the last dimension fastest.
class Iterations {
public:
  Iterations(IntBuilder &builder, scf::ForallOp loop)
      : builder(builder), loop(loop),
        begins(builder.wrap(loop.getLowerBound(builder.getOpBuilder()))),
        steps(builder.wrap(loop.getStep(builder.getOpBuilder()))) {
    for (auto [begin, end, step] : llvm::zip_equal(
             begins, builder.wrap(loop.getUpperBound(builder.getOpBuilder())),
             steps)) {
      Int length = builder.atLeastZero(end - begin);
      counts.push_back(builder.pure<arith::CeilDivUIOp>({}, length, step));
    }
  }

  /// Returns the product of the counts of the dimensions in [first, end).
  Int count(size_t first, size_t end) const {
    Int product = builder.constant(1, builder.getOpBuilder().getIndexType());
    for (size_t dim : llvm::seq(first, end))
      product = product * counts[dim];
    return product;
  }

  /// Moves the loop's body to the insertion point, as the iteration that has
  /// `number` among the dimensions before `trailing`.
  void inlineBody(RewriterBase &rewriter, Int number, ArrayRef<Int> trailing) {
    SmallVector<Int> indices(counts.size() - trailing.size());
    for (size_t dim : llvm::reverse(llvm::seq(indices.size()))) {
      indices[dim] = number;
      if (dim == 0)
        break;
      indices[dim] = builder.pure<arith::RemUIOp>({}, number, counts[dim]);
      number = builder.pure<arith::DivUIOp>({}, number, counts[dim]);
    }
    llvm::append_range(indices, trailing);
    SmallVector<Value> values;
    for (auto [index, begin, step] : llvm::zip_equal(indices, begins, steps))
      values.push_back(begin + index * step);
    rewriter.eraseOp(loop.getTerminator());
    rewriter.inlineBlockBefore(loop.getBody(), rewriter.getInsertionBlock(),
                               rewriter.getInsertionPoint(), values);
  }

private:
  IntBuilder &builder;
  scf::ForallOp loop;
  SmallVector<Int> begins, steps, counts;
};
} // namespace

static bool isConstant(Operation *op) {
  return op && op->hasTrait<OpTrait::ConstantLike>();
}

StringRef tw::findObstacle(scf::ForallOp loop) {
  if (!isHostCode(loop))
    return "it is in GPU code already";
  if (loop.getRank() == 0)
    return "it has no dimension";
  if (loop->walk([](scf::ForallOp each) {
            return WalkResult(success(each.getOutputs().empty()));
          })
          .wasInterrupted())
    return "it has shared outputs; bufferize it first";
  if (loop->walk([](Operation *op) {
            return WalkResult(
                failure(isa<LaunchOp, gpu::LaunchOp, gpu::LaunchFuncOp>(op)));
          })
          .wasInterrupted())
    return "it launches a kernel";
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(loop.getRegion(), captures);
  for (Value value : captures)
    if (!isConstant(value.getDefiningOp()) &&
        !KernelOp::isArgumentType(value.getType()))
      return "it uses a value that is neither a scalar nor a strided memref of "
             "scalars in the default memory space";
  return "";
}

/// Returns true if all of the body's effects are in loops of their own, so that
/// each thread can run the rest.
static bool isShareable(scf::ForallOp loop) {
  return !loop.getOps<scf::ForallOp>().empty() &&
         llvm::all_of(loop.getBody()->without_terminator(), [](Operation &op) {
           return isa<scf::ForallOp>(op) || isMemoryEffectFree(&op);
         });
}

static void spreadOverThreads(RewriterBase &rewriter, scf::ForallOp loop,
                              int64_t threads) {
  rewriter.setInsertionPoint(loop);
  IntBuilder builder(rewriter, loop.getLoc());
  Iterations iterations(builder, loop);
  Value bounds[] = {builder.getLinearThreadIndex(),
                    iterations.count(0, loop.getRank()),
                    builder.constant(threads, rewriter.getIndexType())};
  auto share = builder.create<scf::ForOp>(bounds[0], bounds[1], bounds[2]);
  builder.create<gpu::BarrierOp>();
  rewriter.setInsertionPointToStart(share.getBody());
  iterations.inlineBody(rewriter, builder.wrap(share.getInductionVar()), {});
  rewriter.eraseOp(loop);
}

/// Emits the schedule, and moves the loop's body into a loop over its items.
static void emitWorkLoop(RewriterBase &rewriter, scf::ForallOp loop,
                         SchedulerAttr scheduler, std::array<int64_t, 2> tile) {
  IntBuilder builder(rewriter, loop.getLoc());
  Iterations iterations(builder, loop);
  size_t rank = loop.getRank();
  Int rows = iterations.count(0, rank - 1),
      columns = iterations.count(rank - 1, rank);
  builder.create<RequireOp>(
      max(rows, columns) <= std::numeric_limits<int32_t>::max(),
      "the loop has {} x {} tiles, but each count must fit in 31 bits",
      toValues({rows.toI64(), columns.toI64()}));
  Type i32 = rewriter.getI32Type();
  auto schedule = builder.create<ScheduleOp>(
      scheduler, MatmulSpaceAttr::get(loop.getContext()),
      toValues({rows.to(i32), columns.to(i32), builder.i32(1)}),
      ArrayRef<int64_t>{tile[0], tile[1], 1}, /*partitions=*/Value(),
      /*counters=*/Value(),
      /*partials=*/Value());

  auto items =
      builder.create<ForEachWorkOp>(TypeRange(), schedule, ValueRange());
  rewriter.createBlock(&items.getBodyRegion(), {}, rewriter.getType<WorkType>(),
                       loop.getLoc());
  SmallVector<Int> origin =
      builder.wrap(builder.create<WorkOriginOp>(items.getWork()).getResults());
  Int row = origin[0].toIndex(), column = origin[1].toIndex();
  if (tile[0] * tile[1] > 1) {
    Int thread =
        builder.wrap(builder.create<gpu::ThreadIdOp>(gpu::Dimension::x));
    row = row + thread / tile[1];
    column = column + thread % tile[1];
  }
  // Items that fill out a cluster lie outside, as may some of a tile.
  auto inside = builder.create<scf::IfOp>((row < rows) & (column < columns));
  builder.create<YieldOp>();
  rewriter.setInsertionPointToStart(inside.thenBlock());
  iterations.inlineBody(rewriter, row, column);
}

std::optional<int64_t> tw::countLastIterations(scf::ForallOp loop) {
  int64_t begin = loop.getStaticLowerBound().back(),
          end = loop.getStaticUpperBound().back(),
          step = loop.getStaticStep().back();
  if (ShapedType::isDynamicShape({begin, end, step}) || step < 1)
    return std::nullopt;
  return llvm::divideCeilSigned(std::max(begin, end) - begin, step);
}

/// Returns the rows and columns of iterations that a CTA's threads take.
static std::array<int64_t, 2> chooseTile(scf::ForallOp loop, int64_t threads) {
  int64_t width = threads;
  if (loop.getRank() > 1) {
    std::optional<int64_t> count = countLastIterations(loop);
    width =
        std::gcd<int64_t>(threads, llvm::PowerOf2Ceil(std::clamp<int64_t>(
                                       count.value_or(kWarpSize), 1, threads)));
  }
  return {threads / width, width};
}

LaunchOp tw::convertForall(RewriterBase &rewriter, scf::ForallOp loop,
                           SchedulerAttr scheduler, int32_t threads,
                           bool fillsCtas) {
  bool isShared = isShareable(loop);
  if (isShared)
    for (auto inner : llvm::to_vector(loop.getOps<scf::ForallOp>()))
      spreadOverThreads(rewriter, inner, threads);
  loop.getBody()->walk([&](scf::ForallOp inner) {
    rewriter.setInsertionPoint(inner);
    (void)scf::forallToForLoop(rewriter, inner);
  });

  rewriter.setInsertionPoint(loop);
  KernelOp kernel = createKernelInPlace(
      rewriter, loop.getLoc(), "forall",
      isShared || fillsCtas ? std::optional(threads) : std::nullopt);
  emitWorkLoop(rewriter, loop, scheduler,
               chooseTile(loop, fillsCtas && !isShared ? threads : 1));
  rewriter.eraseOp(loop);
  return replaceWithLaunch(rewriter, kernel);
}

namespace {
struct ConvertForallToTWPass
    : tw::impl::ConvertForallToTWPassBase<ConvertForallToTWPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    Location loc = UnknownLoc::get(context);
    chosen = parseScheduler(scheduler, *context);
    if (!chosen)
      return failure();
    if (chosen.isSplit())
      return emitError(loc, "an scf.forall has no K, so it takes no split");
    if (threads < 1 || threads > 1024)
      return emitError(loc) << "threads is " << threads.getValue()
                            << ", but must be between 1 and 1024";
    return success();
  }

  void runOnOperation() override {
    SmallVector<scf::ForallOp> loops;
    getOperation().walk<WalkOrder::PreOrder>([&](scf::ForallOp loop) {
      loops.push_back(loop);
      return WalkResult::skip();
    });
    IRRewriter rewriter(&getContext());
    for (scf::ForallOp loop : loops) {
      if (StringRef obstacle = findObstacle(loop); !obstacle.empty())
        emitRemark(loop.getLoc()) << "this loop is left as it is: " << obstacle;
      else
        convertForall(rewriter, loop, chosen, threads, /*fillsCtas=*/false);
    }
  }

  SchedulerAttr chosen;
};
} // namespace
