//===- RowKernel.cpp - Elementwise ops and row reductions -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include "Conversion/Utils/HostCode.h"
#include "Support/Resources.h"
#include "TileEmitter.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

//===----------------------------------------------------------------------===//
// Axes and tiles
//===----------------------------------------------------------------------===//

/// Returns the access with the most loops, which the kernel should stream.
static Access findMainAccess(const Group &group) {
  SmallVector<Access> accesses = group.getAccesses();
  return *llvm::max_element(
      llvm::reverse(accesses), [](const Access &lhs, const Access &rhs) {
        return sortByStride(lhs).size() < sortByStride(rhs).size();
      });
}

/// Returns true if the access is contiguous along that axis.
static bool runsAlong(const Access &access, const Axis &axis) {
  for (auto [loop, stride] : llvm::zip_equal(
           access.loops, access.getType().getStridesAndOffset().first))
    if (stride == 1 && !axis.empty() && loop == axis.back())
      return true;
  return false;
}

/// Returns true if a load should pass through shared memory, because it would
/// read across its runs.
static bool needsTranspose(const Access &load, const Axis &rows,
                           const Axis &columns) {
  return !columns.empty() && load.has(columns[0]) && runsAlong(load, rows) &&
         llvm::is_contained({16U, 32U},
                            load.getType().getElementTypeBitWidth());
}

/// Joins the loops that are contiguous in all arrays. The columns are what is
/// reduced, or else the result's innermost loops.
static SmallVector<Axis> chooseAxes(const Group &group) {
  // Rows that are long, or that fill whole warps, gain nothing, and a size must
  // stay below 2^31.
  constexpr int64_t kLongRow = 4096, kWarpRow = 256;
  LoopList reduced = group.getReducedLoops();
  LoopList order = sortByStride(findMainAccess(group));
  for (int loop : llvm::seq(group.getNumLoops()))
    if (!llvm::is_contained(order, loop))
      order.insert(order.begin(), loop);

  SmallVector<Access> accesses = group.getAccesses();
  SmallVector<Axis> axes;
  for (int loop : llvm::reverse(order)) {
    if (llvm::is_contained(reduced, loop))
      continue;
    Axis joined = {loop};
    if (!axes.empty())
      joined.append(axes.front());
    int64_t inner = group.getStaticSize(ArrayRef(joined).drop_front());
    bool isLong = reduced.empty() && axes.size() == 1 &&
                  (ShapedType::isDynamic(inner) || inner >= kLongRow ||
                   (inner % kWarpRow == 0 &&
                    ShapedType::isDynamic(group.getStaticSize(loop))));
    if (!axes.empty() && !isLong &&
        group.getStaticSize(joined) <= std::numeric_limits<int32_t>::max() &&
        llvm::all_of(accesses, [&](const Access &access) {
          return isStrided(access, joined);
        }))
      axes.front() = joined;
    else
      axes.insert(axes.begin(), Axis{loop});
  }
  if (!reduced.empty())
    axes.push_back(reduced);
  while (axes.size() < 2)
    axes.insert(axes.begin(), Axis());

  for (const Access &load : group.getLoads())
    for (Axis &axis : MutableArrayRef(axes).drop_back(2))
      if (reduced.empty() && needsTranspose(load, axis, axes.back()))
        std::swap(axis, axes[axes.size() - 2]);
  return axes;
}

namespace {
struct Tiling {
  std::array<int64_t, 2> tile, threads;
  int64_t run;
  Major major = Major::Row;
  /// Whether some loads are transposed through shared memory.
  bool transposes = false;
};
} // namespace

static constexpr int64_t kCtaThreads = 128;

/// Returns the elements of the narrowest array that fill one wide access.
static int64_t chooseRun(const Group &group, const Axis &along) {
  int64_t run = 1;
  for (const Access &access : group.getAccesses())
    if (runsAlong(access, along))
      run = std::max(run, countRunElements(access.getType()));
  return run;
}

static Tiling chooseTiling(const Group &group, const Axis &rows,
                           const Axis &columns) {
  // A thread can hold this many elements of a row, in a CTA of that size.
  constexpr int64_t kMaxElements = 32, kMaxThreads = 512;
  int64_t width = group.getStaticSize(columns), run = chooseRun(group, columns);
  auto countThreads = [&](int64_t elementsEach, int64_t most) -> int64_t {
    if (ShapedType::isDynamic(width))
      return most;
    return std::clamp<int64_t>(
        llvm::PowerOf2Ceil(llvm::divideCeil(width, elementsEach)), 1, most);
  };

  if (group.getReducedLoops().empty()) {
    if (llvm::any_of(group.getLoads(), [&](const Access &load) {
          return needsTranspose(load, rows, columns);
        }))
      return {{64, 64}, {16, 8}, 8, Major::Row, /*transposes=*/true};
    int64_t across =
        rows.empty()
            ? kCtaThreads
            : countThreads(run, ShapedType::isDynamic(width) ? kWarpSize
                                                             : kCtaThreads);
    return {{kCtaThreads / across, across * run},
            {kCtaThreads / across, across},
            run};
  }
  if (Access main = findMainAccess(group);
      runsAlong(main, rows) && main.has(columns[0])) {
    run = chooseRun(group, rows);
    return {{4 * run, 2 * kWarpSize}, {4, kWarpSize}, run, Major::Column};
  }
  // A row that fits in the registers is read only once.
  bool fits =
      ShapedType::isStatic(width) && width <= kMaxElements * kMaxThreads;
  int64_t across = fits ? countThreads(2 * run, kMaxThreads) : kCtaThreads;
  int64_t down = std::max<int64_t>(1, kCtaThreads / across);
  int64_t length =
      llvm::alignTo(fits ? std::max<int64_t>(width, 1) : 1, across * run);
  return {{down, length}, {down, across}, run};
}

static FailureOr<Tiling> fitTiling(const Group &group, const Axis &columns,
                                   ArrayRef<int64_t> tile) {
  constexpr int64_t kMaxArea = 8192;
  auto isValid = [](int64_t size) {
    return size > 0 && size <= kMaxArea && llvm::isPowerOf2_64(size);
  };
  if (tile.size() != 2 || !llvm::all_of(tile, isValid) ||
      tile[0] * tile[1] < kCtaThreads || tile[0] * tile[1] > kMaxArea)
    return emitError(group.getLoc())
           << "the tile is [" << tile
           << "], but a kernel without a contraction "
           << "needs two powers of two whose product is between " << kCtaThreads
           << " and " << kMaxArea;
  int64_t run = std::min(
      {chooseRun(group, columns), tile[1], tile[0] * tile[1] / kCtaThreads});
  int64_t across = std::min(tile[1] / run, kCtaThreads);
  return Tiling{{tile[0], tile[1]}, {kCtaThreads / across, across}, run};
}

//===----------------------------------------------------------------------===//
// The kernel
//===----------------------------------------------------------------------===//

namespace {
class RowKernel {
public:
  RowKernel(const Computation &problem, ArrayRef<Array> results, Tiling tiling)
      : problem(problem), group(problem.group),
        builder(problem.views.getBuilder()), results(results), tiling(tiling) {}

  /// Emits the schedule, and all that happens for an item.
  void emit(SchedulerAttr scheduler);

private:
  bool reduces() const { return !group.getReducedLoops().empty(); }
  /// Returns true if one tile holds all that a CTA has of its rows.
  bool hasOneStep() const {
    std::optional<int64_t> width = sizes.back().getConstant();
    return !reduces() || (width && *width <= tiling.tile[1]);
  }

  /// Runs `emitStep` for each tile of the rows, and carries a value through.
  using Step = function_ref<Value(TileEmitter &, Value)>;
  Value forEachTile(TileEmitter &rows, Value init, Step emitStep);
  void emitReduction(TileEmitter &rows, const Combiner &combiner);
  void emitStores(TileEmitter &tile, bool withColumns);

  const Computation &problem;
  const Group &group;
  IntBuilder &builder;
  ArrayRef<Array> results;
  Tiling tiling;
  /// Of each axis, as an `i32`.
  SmallVector<Int> sizes;
};
} // namespace

Value RowKernel::forEachTile(TileEmitter &rows, Value init, Step emitStep) {
  if (hasOneStep())
    return emitStep(rows, init);
  auto loop = builder.create<scf::ForOp>(
      builder.i32(0), sizes.back(), builder.i32(tiling.tile[1]),
      init ? ValueRange(init) : ValueRange(),
      [&](OpBuilder &, Location, Value column, ValueRange carried) {
        TileEmitter tile = rows;
        tile.moveToColumn(builder.wrap(column));
        Value next = emitStep(tile, init ? carried[0] : nullptr);
        builder.create<scf::YieldOp>(init ? ValueRange(next) : ValueRange());
      });
  return init ? loop.getResult(0) : nullptr;
}

void RowKernel::emitReduction(TileEmitter &rows, const Combiner &combiner) {
  OpBuilder &opBuilder = builder.getOpBuilder();
  Type element = combiner.init.getType(), wide = element;
  TypedAttr neutral = *arith::getNeutralElement(combiner.op);
  if (isa<FloatType>(element) && element.getIntOrFloatBitWidth() < 32) {
    wide = opBuilder.getF32Type();
    double value = cast<FloatAttr>(neutral).getValueAsDouble();
    // The narrow type may have no infinity.
    if (combiner.kind == vector::CombiningKind::MAXIMUMF)
      value = -std::numeric_limits<double>::infinity();
    else if (combiner.kind == vector::CombiningKind::MINIMUMF)
      value = std::numeric_limits<double>::infinity();
    neutral = FloatAttr::get(wide, value);
  }
  auto combine = [&](Value lhs, Value rhs) {
    return vector::makeArithReduction(opBuilder, builder.getLoc(),
                                      combiner.kind, lhs, rhs);
  };
  Value nothing = rows.spread({builder.create<arith::ConstantOp>(neutral)},
                              TileEmitter::Tile);
  std::optional<int64_t> width = sizes.back().getConstant();
  bool hasPadding = !width || *width == 0 || *width % tiling.tile[1] != 0;

  Value partial =
      forEachTile(rows, nothing, [&](TileEmitter &tile, Value sofar) {
        Value term =
            tile.convert(tile.get(combiner.term, TileEmitter::Tile), wide);
        if (hasPadding) {
          Value isInside = builder.create<arith::CmpIOp>(
              arith::CmpIPredicate::ult,
              tile.getIndices(TileEmitter::Columns).value,
              tile.spread({sizes.back()}, TileEmitter::Columns));
          term = builder.create<arith::SelectOp>(
              tile.spread({isInside, TileEmitter::Columns}, TileEmitter::Tile),
              term, nothing);
        }
        return sofar == nothing ? term : combine(sofar, term);
      });
  Value total = builder.create<ReduceOp>(rows.getType(TileEmitter::Rows, wide),
                                         combiner.kind, partial);
  Value init = rows.convert(rows.get(combiner.init, TileEmitter::Rows), wide);
  rows.define(combiner.op->getResult(0),
              {rows.convert(combine(init, total), element), TileEmitter::Rows});
}

void RowKernel::emitStores(TileEmitter &tile, bool withColumns) {
  for (auto [store, array] : llvm::zip_equal(group.getStores(), results))
    if (array.hasAxis.back() == withColumns)
      builder.create<StoreOp>(
          tile.get(store.value, TileEmitter::getSpan(array)), array.memref,
          tile.locate(array), /*row_end=*/Value());
}

void RowKernel::emit(SchedulerAttr scheduler) {
  OpBuilder &opBuilder = builder.getOpBuilder();
  auto narrow = [&](Int size) {
    builder.create<RequireOp>(
        size <= std::numeric_limits<int32_t>::max(),
        "a loop has {} iterations, but must have fewer than 2^31",
        toValues(size.toI64()));
    return size.to(opBuilder.getI32Type());
  };
  LoopList leading;
  for (const Axis &axis : problem.axes)
    sizes.push_back(narrow(problem.views.getSize(axis)));
  for (const Axis &axis : ArrayRef(problem.axes).drop_back(2))
    leading.append(axis);

  // A reduction's item is whole rows, even if those are empty.
  SmallVector<Int> operands = {sizes[sizes.size() - 2],
                               reduces() ? builder.i32(1) : sizes.back(),
                               builder.i32(0)};
  SpaceAttrInterface space = opBuilder.getAttr<MatmulSpaceAttr>();
  if (!leading.empty()) {
    space = opBuilder.getAttr<BatchedSpaceAttr>();
    operands.push_back(narrow(problem.views.getSize(leading)));
  }
  auto schedule = builder.create<ScheduleOp>(
      scheduler, space, toValues(operands),
      ArrayRef<int64_t>{tiling.tile[0], reduces() ? 1 : tiling.tile[1], 1},
      /*partitions=*/Value(), /*counters=*/Value(), /*partials=*/Value());
  auto items =
      builder.create<ForEachWorkOp>(TypeRange(), schedule, ValueRange());
  opBuilder.createBlock(&items.getBodyRegion(), {},
                        opBuilder.getType<WorkType>(), builder.getLoc());

  SmallVector<Int> origin =
      builder.wrap(builder.create<WorkOriginOp>(items.getWork()).getResults());
  if (reduces())
    origin.back() = builder.i32(0);
  if (!leading.empty()) {
    Int rest =
        builder.wrap(builder.create<WorkGroupOp>(items.getWork()).getGroup());
    for (Int size : llvm::reverse(ArrayRef(sizes).drop_back(2).drop_front())) {
      origin.insert(origin.begin(),
                    builder.pure<arith::RemUIOp>({}, rest, size));
      rest = builder.pure<arith::DivUIOp>({}, rest, size);
    }
    origin.insert(origin.begin(), rest);
  }

  auto layout = BlockedLayoutAttr::get(opBuilder.getContext(), tiling.threads,
                                       tiling.run, tiling.major);
  TileEmitter rows(
      problem,
      RankedTensorType::get(tiling.tile, opBuilder.getF32Type(), layout),
      origin);
  // All reads of an array come before its writes.
  rows.preload(hasOneStep() ? TileEmitter::Tile : TileEmitter::Rows);
  for (const Member *member : group.getMembers(Member::Reduction))
    for (const Combiner &combiner : member->combiners)
      emitReduction(rows, combiner);
  forEachTile(rows, nullptr, [&](TileEmitter &tile, Value) {
    tile.preload(TileEmitter::Tile);
    emitStores(tile, /*withColumns=*/true);
    return Value();
  });
  // Each thread of a row has read the old value that one of them overwrites.
  if (llvm::any_of(llvm::zip_equal(group.getStores(), results), [&](auto pair) {
        auto [store, array] = pair;
        return !array.hasAxis.back() &&
               llvm::is_contained(group.getLoads(), store.access);
      }))
    builder.create<gpu::BarrierOp>();
  emitStores(rows, /*withColumns=*/false);
  builder.create<YieldOp>();
}

FailureOr<Kernels> frontend::emitRowKernel(RewriterBase &rewriter,
                                           const Group &group,
                                           const KernelOptions &options) {
  SmallVector<Axis> axes = chooseAxes(group);
  const Axis &rows = axes[axes.size() - 2], &columns = axes.back();
  FailureOr<Tiling> tiling = options.tile.empty()
                                 ? chooseTiling(group, rows, columns)
                                 : fitTiling(group, columns, options.tile);
  if (failed(tiling))
    return failure();

  IntBuilder builder(rewriter, group.getLoc());
  Views views(builder, group);
  Computation problem{group, views, axes, {}};
  SmallVector<Array> results;
  for (const Group::Store &store : group.getStores())
    results.push_back(views.getArray(store.access, axes, /*keepsEmpty=*/true));
  for (const Access &load : group.getLoads()) {
    // What is updated in place is read by the thread that writes it.
    const Group::Store *store =
        llvm::find_if(group.getStores(), [&](const Group::Store &each) {
          return each.access == load;
        });
    problem.loads.push_back(
        store != group.getStores().end()
            ? results[store - group.getStores().begin()]
            : views.getArray(load, axes, /*keepsEmpty=*/false));
    problem.loads.back().isTransposed =
        tiling->transposes && needsTranspose(load, rows, columns);
  }

  KernelOp kernel = createKernelInPlace(
      rewriter, group.getLoc(),
      group.getReducedLoops().empty() ? "elementwise" : "reduction",
      tiling->threads[0] * tiling->threads[1]);
  RowKernel(problem, results, *tiling)
      .emit(getSchedulerOrDefault(options, rewriter.getContext()));
  replaceWithLaunch(rewriter, kernel);
  return Kernels{kernel};
}
