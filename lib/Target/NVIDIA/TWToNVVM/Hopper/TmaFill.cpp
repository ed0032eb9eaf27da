//===- TmaFill.cpp - Filling a slot with TMA ------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Target/NVIDIA/TWToNVVM/KernelLowering.h"

#include "Target/NVIDIA/Transforms/Prefetch.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "tilework/ABI/Runtime.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tw;

Sharers tw::findSharers(NVVMBuilder &builder, KernelLowering &kernel,
                        const RingPlan &plan, unsigned axes) {
  if (plan.countSharers(axes) == 1)
    return {builder.i32(0), builder.i32(0)};
  auto [m, n] = divMod(builder.wrap(kernel.rank), plan.cluster.alongN);
  Int zero = builder.i32(0);
  Int index = (axes & kAlongM ? m : zero) * plan.countSharers(axes & kAlongN);
  index = index + (axes & kAlongN ? n : zero);
  Int firstRank = (axes & kAlongM ? zero : m) * plan.cluster.alongN;
  firstRank = firstRank + (axes & kAlongN ? zero : n);
  return {index, builder.i32(plan.getSharerMask(axes)) << firstRank};
}

int64_t tw::chooseBoxLines(int64_t lines) {
  int64_t box = std::min(lines, tilework::TensorMapSpec::kMaxBoxExtent);
  while (lines % box != 0)
    box -= SharedLayout::kPeriodLines;
  return box;
}

namespace {
/// What one TMA instruction copies.
struct Box {
  Value map;
  SmallVector<Value> coordinates;
  /// Its place within the slot.
  Int offset;
  /// The CTAs that get it and its cache policy; either may be null.
  Value mask, policy;
};

/// The boxes of one height that make up a tile's lines.
struct Cover {
  SharedLayout box;
  TensorMaps::Access source;
  /// All but the first `wholeLines` are copies of the source's last box, which
  /// may be lower. Skipping them would let the CTAs of a cluster drift apart.
  Int wholeLines;
  std::optional<TensorMaps::Edge> edge;
};
} // namespace

static Cover coverTile(NVVMBuilder &builder, KernelLowering &kernel,
                       RingFillOp op, size_t index) {
  const RingPlan &plan = kernel.getRingPlan(op.getRing().getDefiningOp());
  SharedType tile = op.getRing().getType().getTiles()[index];
  SharedLayout layout = tile.getLayout();
  // The sharers of a copy each fetch some of its lines for all.
  int64_t fetchers = plan.countSharers(plan.multicast[index]) *
                     static_cast<int64_t>(op.getPieces());
  SharedLayout box = {chooseBoxLines(layout.lines / fetchers),
                      layout.getSwizzleBytes()};
  Value memref = op.getSources()[index];
  Cover cover = {box,
                 kernel.tensorMaps.access(builder, memref,
                                          op.getIndices()[index], box,
                                          /*isStore=*/false),
                 builder.i32(layout.lines), std::nullopt};
  if (!op.getUnpadded() || op.getPieces() != 1 || tile.getMajor() != Major::Row)
    return cover;

  TensorMaps::Edge edge = kernel.tensorMaps.getEdge(builder, memref, box);
  Int first = cover.source.coordinates[1];
  Int isOnGrid = (first % box.lines == 0) & (first <= INT32_MAX);
  cover.wholeLines =
      select(isOnGrid, min(max(edge.first, first) - first, layout.lines),
             layout.lines);
  cover.edge = edge;
  return cover;
}

/// Returns the box of the whole rounds of a run's matrices, and that of the
/// last round if it is cut off.
static SmallVector<TensorMaps::InterleavedBox>
coverInterleavedRun(RingFillOp op, SharedType tile) {
  int64_t lines = op.countLinesPerPiece(tile), matrices = op.getInterleave();
  int64_t lineBytes = tile.getLayout().getSwizzleBytes();
  SmallVector<TensorMaps::InterleavedBox> boxes = {
      {matrices, lines / matrices, lineBytes, op.getUnpadded()}};
  if (lines % matrices != 0)
    boxes.push_back({lines % matrices, 1, lineBytes});
  return boxes;
}

/// Returns the lines of a tile that a fill copies.
static Int countCopiedLines(NVVMBuilder &builder, KernelLowering &kernel,
                            RingFillOp op, size_t index) {
  SharedType tile = op.getRing().getType().getTiles()[index];
  if (tile.isVector())
    return builder.i32(0);
  if (op.getInterleave() != 1) {
    Int lines = builder.i64(0);
    for (TensorMaps::InterleavedBox box : coverInterleavedRun(op, tile))
      lines = lines + kernel.tensorMaps.countRows(builder,
                                                  op.getSources()[index], box) *
                          box.matrices;
    return lines.to(builder.getOpBuilder().getI32Type()) *
           static_cast<int64_t>(op.getPieces());
  }
  Cover cover = coverTile(builder, kernel, op, index);
  if (!cover.edge)
    return cover.wholeLines;
  return cover.wholeLines +
         (builder.i32(tile.getLayout().lines) - cover.wholeLines) /
             cover.box.lines * cover.edge->lines;
}

/// Visits the boxes that this CTA fetches for one piece of a fill.
static void forEachBox(NVVMBuilder &builder, KernelLowering &kernel,
                       RingFillOp op, Int piece,
                       function_ref<void(const Box &)> visit) {
  // What `createpolicy.fractional.L2::evict_first` returns.
  constexpr int64_t kEvictFirst = 0x12F0000000000000;
  auto ring = op.getRing().getDefiningOp<RingOp>();
  const RingPlan &plan = kernel.getRingPlan(ring);
  for (auto [index, tile] : llvm::enumerate(ring.getType().getTiles())) {
    if (tile.isVector())
      continue;
    SharedLayout layout = tile.getLayout();
    int64_t numSharers = plan.countSharers(plan.multicast[index]);
    Sharers sharers = findSharers(builder, kernel, plan, plan.multicast[index]);
    Value mask = numSharers == 1
                     ? Value()
                     : sharers.mask.to(builder.getOpBuilder().getI16Type());
    int64_t ownLines = op.countLinesPerPiece(tile) / numSharers;
    Value policy = isStreamed(op, index) ? builder.i64(kEvictFirst) : Value();
    int64_t elementBytes = getElementBytes(op.getSources()[index]);
    auto visitPanels = [&, index = index](TensorMaps::Access source, Int line) {
      Int column = source.coordinates[0];
      for (int64_t byte = 0; byte < layout.lineBytes;
           byte += layout.getSwizzleBytes()) {
        source.coordinates[0] = column + byte / elementBytes;
        Int offset =
            layout.getLinearOffset(line + piece * ownLines, builder.i32(byte));
        visit({source.map, toValues(source.coordinates),
               offset + plan.tileOffsets[index], mask, policy});
      }
    };

    if (op.getInterleave() != 1) {
      int64_t rounds = 0;
      for (TensorMaps::InterleavedBox box : coverInterleavedRun(op, tile)) {
        TensorMaps::Access source = kernel.tensorMaps.access(
            builder, op.getSources()[index], op.getIndices()[index], box,
            /*isStore=*/false);
        source.coordinates[2] = source.coordinates[2] + rounds;
        visitPanels(source, builder.i32(rounds * op.getInterleave()));
        rounds += box.rows;
      }
      continue;
    }
    Cover cover = coverTile(builder, kernel, op, index);
    for (int64_t first = 0; first < ownLines; first += cover.box.lines) {
      Int line = sharers.index * ownLines + first;
      TensorMaps::Access source = cover.source;
      Int &row = source.coordinates[1];
      row = row + line;
      if (cover.edge) {
        Int isWhole = line < cover.wholeLines;
        source.map = builder.create<arith::SelectOp>(isWhole, source.map,
                                                     cover.edge->map);
        row = select(isWhole, row, cover.edge->first);
      }
      visitPanels(source, line);
    }
  }
}

static void emitTmaCopy(NVVMBuilder &builder, KernelLowering &kernel,
                        const Box &box, Int tiles, Int fullBarrier,
                        bool feedsPair = false) {
  // Without this bit, an address names the first CTA of its pair.
  constexpr int64_t kSecondOfPair = 1 << 24;
  Value barrier = builder.sharedPointer(
      feedsPair ? fullBarrier & (UINT32_MAX - kSecondOfPair) : fullBarrier);
  NVVM::CTAGroupKindAttr group;
  if (feedsPair)
    group = builder.getOpBuilder().getAttr<NVVM::CTAGroupKindAttr>(
        NVVM::CTAGroupKind::CTA_2);
  // For sm_120, ptxas makes a call of a copy that may reach another CTA. PTX
  // has the other form from 8.6 on.
  const Chip &chip = kernel.plan.chip;
  bool isCtaOnly = !chip.has(kMulticast) && chip.ptxVersion >= 86;
  Value place = builder.sharedPointer(tiles + box.offset, !isCtaOnly);
  builder.create<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp>(
      place, box.map, box.coordinates, barrier,
      /*im2colOffsets=*/ValueRange(), box.mask, box.policy,
      NVVM::TMALoadMode::TILE, isCtaOnly, group,
      /*predicate=*/Value());
}

/// One thread starts the copies of all pieces. If each lane started its own,
/// ptxas would loop over the lanes for each box, which takes far longer.
static void emitPieces(NVVMBuilder &builder, KernelLowering &kernel,
                       RingFillOp op, Int tiles, Int fullBarrier) {
  // Each piece of a step holds its coordinates in registers.
  constexpr int64_t kAmpleRegisters = 56;
  auto pieces = static_cast<int64_t>(op.getPieces());
  int64_t step = std::gcd(
      pieces, kernel.getRolePlan(op).registers < kAmpleRegisters ? 1 : 4);
  builder.forLoop(builder.i32(0), builder.i32(pieces), step, [&](Int first) {
    SmallVector<Box> boxes;
    for (int64_t later : llvm::seq(step)) {
      Int piece = first + later;
      DenseMap<Value, Value> shuffled;
      forEachBox(builder, kernel, op, piece, [&](const Box &box) {
        for (Value &coordinate : boxes.emplace_back(box).coordinates) {
          Int own = builder.wrap(coordinate);
          Value &theirs = shuffled[coordinate];
          if (!theirs)
            theirs = own.getConstant() ? own : builder.shuffle(own, piece);
          coordinate = theirs;
        }
      });
    }
    builder.onElectedThread([&] {
      for (const Box &box : boxes)
        emitTmaCopy(builder, kernel, box, tiles, fullBarrier);
    });
  });
}

void tw::emitTmaPrefetch(NVVMBuilder &builder, KernelLowering &kernel,
                         RingFillOp op) {
  forEachBox(builder, kernel, op, builder.i32(0), [&](const Box &box) {
    if (box.policy)
      builder.create<NVVM::CpAsyncBulkTensorPrefetchOp>(
          box.map, box.coordinates, /*im2colOffsets=*/ValueRange(),
          NVVM::TMALoadMode::TILE, box.policy);
  });
}

namespace {
struct TmaLowering : CopyLowering {
  StringRef getName() const override { return "TMA"; }
  bool usesAsyncProxy() const override { return true; }
  int64_t countArrivals(RoleOp) const override { return 1; }

  bool canCopy(RingFillOp op) const override {
    // A box starts at a multiple of 128 bytes, and has at most 256 rows.
    auto canCopyTile = [&](SharedType tile) {
      int64_t lines = op.countLinesPerPiece(tile),
              matrices = op.getInterleave();
      return lines % SharedLayout::kPeriodLines == 0 &&
             (matrices == 1 ||
              (lines / matrices <= tilework::TensorMapSpec::kMaxBoxExtent &&
               lines / matrices * matrices *
                       tile.getLayout().getSwizzleBytes() %
                       SharedLayout::kMaxSwizzleBytes ==
                   0));
    };
    return op.copiesRectangles() ||
           (op.getPieces() <= kWarpSize &&
            llvm::all_of(op.getRing().getType().getTiles(), canCopyTile));
  }

  /// Shared memory has to outlive the copies that read it.
  void emitDrain(NVVMBuilder &builder, const RolePlan &role) const override {
    if (role.hasAsyncStores)
      builder.create<NVVM::CpAsyncBulkWaitGroupOp>(
          0, builder.getOpBuilder().getUnitAttr());
  }

  void emitFill(NVVMBuilder &builder, KernelLowering &kernel, RingFillOp op,
                Int tiles, Int fullBarrier,
                function_ref<void()> emitWait) const override;
};
} // namespace

const CopyLowering &tw::getTmaLowering() {
  static const TmaLowering lowering;
  return lowering;
}

void TmaLowering::emitFill(NVVMBuilder &builder, KernelLowering &kernel,
                           RingFillOp op, Int tiles, Int fullBarrier,
                           function_ref<void()> emitWait) const {
  Int bytes = builder.i32(0);
  for (auto [index, tile] : llvm::enumerate(op.getRing().getType().getTiles()))
    bytes = bytes + countCopiedLines(builder, kernel, op, index) *
                        tile.getLayout().lineBytes;
  // Other warps must not wait: nothing would keep them from missing a phase.
  Int isFirstWarp = op->getParentOfType<RoleOp>().getWarps() == 1
                        ? builder.i1(true)
                        : kernel.getWarpInRole(builder, op) == 0;
  builder.ifThen(isFirstWarp, [&] {
    emitWait();
    if (kernel.proxyCrossings.contains(op))
      builder.fenceGlobalProxy();
    if (op.getRing().getType().hasVectors()) {
      emitVectorCopies(builder, kernel, op, tiles, builder.wrap(kernel.lane),
                       kWarpSize);
      // Each lane holds the phase open for its copies, before the arrival
      // below.
      builder.create<NVVM::CpAsyncMBarrierArriveOp>(
          builder.sharedPointer(fullBarrier),
          /*noinc=*/false);
      builder.syncWarp();
    }
    builder.onElectedThread([&] {
      // At an edge the CTAs of a pair copy different amounts, so each announces
      // its own.
      bool feedsPair =
          kernel.getRingPlan(op.getRing().getDefiningOp()).feedsPair;
      Value barrier = feedsPair
                          ? builder.remotePointer(fullBarrier, builder.i32(0))
                          : builder.sharedPointer(fullBarrier);
      builder.create<NVVM::MBarrierArriveExpectTxOp>(
          feedsPair ? Type() : builder.getOpBuilder().getI64Type(), barrier,
          bytes, NVVM::MemScopeKind::CTA, /*relaxed=*/false,
          /*predicate=*/Value());
      if (op.getPieces() == 1)
        forEachBox(builder, kernel, op, builder.i32(0), [&](const Box &box) {
          emitTmaCopy(builder, kernel, box, tiles, fullBarrier, feedsPair);
        });
    });
    if (op.getPieces() != 1)
      emitPieces(builder, kernel, op, tiles, fullBarrier);
  });
}
