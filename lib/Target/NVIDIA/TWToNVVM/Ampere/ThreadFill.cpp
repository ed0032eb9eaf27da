//===- ThreadFill.cpp - Filling a slot with cp.async ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The role's threads pass over a tile together. In each pass, neighbors copy
// the 16-byte chunks of one line, and each thread takes its chunk of every
// panel.

#include "Target/NVIDIA/TWToNVVM/KernelLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tw;

static constexpr int64_t kChunk = SharedLayout::kChunkBytes;

namespace {
/// One thread's part in the copies of a tile's lines.
class LineCopy {
public:
  /// This thread's chunks of one line of the array.
  struct Source {
    Int address, line;
    /// The count of lines in the array, or 0 if another index is outside it.
    Int lines;
    /// For each panel, how much of the chunk lies before the line's end.
    SmallVector<Int> bytes;
  };

  /// The thread copies the chunk at `ownByte` of each panel.
  LineCopy(NVVMBuilder &builder, CheckedArray array, SharedType tile,
           Int ownByte, int64_t matrices = 1)
      : builder(builder), array(std::move(array)), layout(tile.getLayout()),
        matrices(matrices),
        elementBytes(tile.getSourceElementType().getIntOrFloatBitWidth() / 8),
        ownByte(ownByte) {}

  /// A negative index compares as a large one. If no later line is found from
  /// this one, its address needs no register for a sign either.
  Source locate(ArrayRef<Int> origin, Int line, bool isAlone = false) {
    SmallVector<Int> indices(origin);
    indices[0] = indices[0] + ownByte / elementBytes;
    indices[1] = indices[1] + line / matrices;
    if (matrices != 1)
      indices[2] = indices[2] + line % matrices;
    Source source = {builder.wrap(array.address), indices[1], getSize(1), {}};
    for (auto [dim, index] : llvm::enumerate(indices)) {
      source.address = source.address +
                       getOffset(dim, index, /*isSigned=*/dim != 1 || !isAlone);
      if (dim > 1)
        source.lines = select(index < getSize(dim), source.lines, 0);
    }
    for (int64_t byte = 0; byte < layout.lineBytes;
         byte += layout.getSwizzleBytes()) {
      Int first = min(indices[0] + byte / elementBytes, getSize(0));
      source.bytes.push_back(min(getSize(0) - first, kChunk / elementBytes) *
                             elementBytes);
    }
    return source;
  }

  /// Copies the line that lies `skipped` past `source`, to the tile's `line`.
  void copyLine(Int destination, int64_t line, const Source &source,
                int64_t skipped) {
    Int isInside = source.line + skipped < source.lines;
    Int address = source.address + getOffset(1, builder.i32(skipped));
    for (auto [panel, bytes] : llvm::enumerate(source.bytes)) {
      int64_t byte = static_cast<int64_t>(panel) * layout.getSwizzleBytes();
      builder.copyAsync(layout.advance(destination, line, byte), address + byte,
                        kChunk, select(isInside, bytes, 0));
    }
  }

protected:
  Int getSize(size_t dim) {
    return builder.wrap(array.sizes[dim]).to(ownByte.getType());
  }

  Int getOffset(size_t dim, Int index, bool isSigned = true) {
    Type type = array.address.getType();
    Int wide = isSigned
                   ? builder.pure<arith::ExtSIOp>(Value(index), type, index)
                   : index.to(type);
    return dim == 0 ? wide * elementBytes
                    : wide * builder.wrap(array.strides[dim - 1]);
  }

  NVVMBuilder &builder;
  CheckedArray array;
  SharedLayout layout;
  int64_t matrices, elementBytes;
  Int ownByte;
};

class TileCopy : LineCopy {
public:
  /// `thread` is one of `threads`, a power of two.
  TileCopy(NVVMBuilder &builder, CheckedArray array, RingFillOp op,
           SharedType tile, Int thread, int64_t threads)
      : LineCopy(builder, std::move(array), tile,
                 thread * kChunk % tile.getLayout().getSwizzleBytes(),
                 op.getInterleave()),
        linesPerPiece(op.countLinesPerPiece(tile)),
        linesPerPass(threads * kChunk / layout.getSwizzleBytes()),
        ownLine(thread * kChunk / layout.getSwizzleBytes()) {}

  /// `origin` runs from the contiguous dimension outwards.
  void emit(Int destination, ArrayRef<Int> origin, int64_t pieces) {
    int64_t lines = layout.lines;
    destination = destination + layout.getOffset(ownLine, ownByte);
    std::optional<Source> whole;
    if (pieces == 1 && matrices == 1)
      whole = locate(origin, ownLine);
    for (int64_t line = 0; line < lines; line += linesPerPass) {
      Source source =
          whole ? *whole : locatePiece(origin, pieces, ownLine + line);
      Int isInTile = line + linesPerPass <= lines ? builder.i1(true)
                                                  : ownLine + line < lines;
      builder.ifThen(isInTile, [&] {
        copyLine(destination, line, source, whole ? line : 0);
      });
    }
  }

  /// Likewise for a warp that copies a run for each lane. Unrolled, that would
  /// take more registers than a producer has.
  void emitLoop(Int destination, ArrayRef<Int> origin) {
    builder.forLoop(builder.i32(0), builder.i32(kWarpSize * linesPerPiece),
                    linesPerPass, [&](Int first) {
                      Int line = first + ownLine;
                      copyLine(destination + layout.getOffset(line, ownByte), 0,
                               locatePiece(origin, kWarpSize, line), 0);
                    });
  }

private:
  Source locatePiece(ArrayRef<Int> origin, int64_t pieces, Int line) {
    auto [piece, within] = divMod(line, linesPerPiece);
    SmallVector<Int> start;
    for (Int index : origin)
      start.push_back(pieces == 1 || index.getConstant()
                          ? index
                          : builder.shuffle(index, piece));
    return locate(start, within);
  }

  int64_t linesPerPiece, linesPerPass;
  Int ownLine;
};
} // namespace

/// Returns the indices from the contiguous dimension outwards.
static SmallVector<Int> listOutwards(IntBuilder &builder, Value source,
                                     ValueRange indices) {
  return llvm::map_to_vector(listDimsOutwards(source), [&](int64_t dim) {
    return builder.wrap(indices[dim]);
  });
}

void tw::emitGatherCopies(NVVMBuilder &builder, KernelLowering &kernel,
                          RingGatherOp op, Int tiles) {
  RegisterLayout holders = getLayout(op.getLines().getType());
  Value share = builder.create<ToVectorOp>(
      getShareType(op.getLines().getType()), op.getLines());
  Int thread = kernel.getThreadInRole(builder, op);
  Int ownLine = holders.getOffset(0, RegisterLayout::Index::Thread, thread);
  // How many lines take part, from this thread's first one on.
  std::optional<Int> counted;
  if (op.getCount())
    counted = max(builder.atLeastZero(op.getCount()), ownLine) - ownLine;
  const RingPlan &plan = kernel.getRingPlan(op.getRing().getDefiningOp());
  for (auto [number, tile, source, indices, offset] :
       llvm::enumerate(op.getRing().getType().getTiles(), op.getSources(),
                       op.getIndices(), plan.tileOffsets)) {
    SharedLayout layout = tile.getLayout();
    SmallVector<Int> origin = listOutwards(builder, source, indices);
    CheckedArray array = kernel.arrays.get(builder, source);
    Int size = builder.wrap(array.sizes[1]).to(thread.getType()),
        start = tiles + offset;
    auto copyChunks = [&, number = number, tile = tile](Int ownByte) {
      LineCopy copy(builder, array, tile, ownByte);
      for (int64_t index : llvm::seq(holders.getNumRegisters())) {
        int64_t down = holders.locateRegister(index)[0];
        LineCopy::Source from = copy.locate(
            origin,
            builder.wrap(builder.create<vector::ExtractOp>(share, index)),
            /*isAlone=*/true);
        Int isCounted =
            counted ? builder.i32(down) < *counted : builder.i1(true);
        builder.create<ExpectOp>(
            (!isCounted) | (from.line < size),
            ("the index of a line lies outside source #" + Twine(number) +
             (op.getSources().size() > 1 ? "; each source is gathered" : ""))
                .str());
        from.lines = select(isCounted, from.lines, 0);
        // Lines that are whole periods apart share the register of an address.
        int64_t within = down % SharedLayout::kPeriodLines;
        copy.copyLine(start + layout.getOffset(ownLine + within, ownByte),
                      down - within, from, 0);
      }
    };
    int64_t width = layout.getSwizzleBytes(),
            step = holders.getNumCopies() * kChunk;
    for (int64_t byte = 0; byte < width; byte += step) {
      Int ownByte = holders.getCopyIndex(thread) * kChunk + byte;
      builder.ifThen(byte + step <= width ? builder.i1(true) : ownByte < width,
                     [&] { copyChunks(ownByte); });
    }
  }
}

namespace {
struct CpAsyncLowering : CopyLowering {
  StringRef getName() const override { return "cp.async"; }
  bool usesAsyncProxy() const override { return false; }
  bool canCopy(RingFillOp) const override { return true; }
  int64_t countArrivals(RoleOp producer) const override {
    return producer.getTotalWarps() * kWarpSize;
  }

  /// A thread has to outlive its copies.
  void emitDrain(NVVMBuilder &builder, const RolePlan &role) const override {
    if (!role.hasFills)
      return;
    builder.create<NVVM::CpAsyncCommitGroupOp>();
    builder.create<NVVM::CpAsyncWaitGroupOp>(0);
  }

  void emitFill(NVVMBuilder &builder, KernelLowering &kernel, RingFillOp op,
                Int tiles, Int fullBarrier,
                function_ref<void()> emitWait) const override;
};
} // namespace

const CopyLowering &tw::getCpAsyncLowering() {
  static const CpAsyncLowering lowering;
  return lowering;
}

void CpAsyncLowering::emitFill(NVVMBuilder &builder, KernelLowering &kernel,
                               RingFillOp op, Int tiles, Int fullBarrier,
                               function_ref<void()> emitWait) const {
  auto ring = op.getRing().getDefiningOp<RingOp>();
  const RingPlan &plan = kernel.getRingPlan(ring);
  int64_t producers = countArrivals(plan.producer);
  auto pieces = static_cast<int64_t>(op.getPieces());
  // A warp can read only its own lanes' indices, so with more pieces it copies
  // just their runs.
  bool isByWarp = pieces > kWarpSize;
  int64_t threads =
      isByWarp ? pieces
               : static_cast<int64_t>(llvm::bit_floor<uint64_t>(producers));
  int64_t together = isByWarp ? kWarpSize : threads;
  Int thread = kernel.getThreadInRole(builder, op);
  emitWait();
  emitVectorCopies(builder, kernel, op, tiles, thread, producers);
  builder.ifThen(
      threads == producers ? builder.i1(true) : thread < threads, [&] {
        for (auto [tile, source, indices, offset] :
             llvm::zip_equal(ring.getType().getTiles(), op.getSources(),
                             op.getIndices(), plan.tileOffsets)) {
          if (tile.isVector())
            continue;
          SmallVector<Int> origin = listOutwards(builder, source, indices);
          TileCopy copy(builder, kernel.arrays.get(builder, source), op, tile,
                        thread % together, together);
          if (isByWarp)
            copy.emitLoop(tiles + offset +
                              kernel.getWarpInRole(builder, op) *
                                  (kWarpSize * op.countLinesPerPiece(tile) *
                                   tile.getLayout().getSwizzleBytes()),
                          origin);
          else
            copy.emit(tiles + offset, origin, pieces);
        }
      });
  builder.create<NVVM::CpAsyncMBarrierArriveOp>(
      builder.sharedPointer(fullBarrier),
      /*noinc=*/true);
}
