//===- StoreToNVVM.cpp - Stores staged through shared memory --------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Each warp holds bands of 16 along the layout's M. It cuts a band into strips
// along N and sends them through buffers of its own, so a store needs no
// barrier between warps. Where there is no TMA, the warp empties them itself.

#include "KernelLowering.h"

#include "Conversion/Utils/AtomicAdd.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tilework/Dialect/TWNV/TWNV.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
constexpr int64_t kBandHeight = 16;
/// The registers come in groups of four, one group for each 8 along N.
constexpr int64_t kGroupWidth = 8;
constexpr int64_t kGroupSize = 4;

/// Returns the widths of the strips of one band.
SmallVector<int64_t> cutBand(RankedTensorType tile) {
  int64_t widest =
      8 * kStagingBufferBytes / kBandHeight / tile.getElementTypeBitWidth();
  SmallVector<int64_t> widths;
  for (int64_t left = tile.getDimSize(
           !cast<WgmmaLayoutAttr>(tile.getEncoding()).getTransposed());
       left > 0; left -= widths.back())
    widths.push_back(
        std::min<int64_t>(widest, llvm::bit_floor<uint64_t>(left)));
  return widths;
}

/// A staged strip, and what of it lies inside the memref.
struct Strip {
  Int buffer;
  SharedLayout box;
  /// Its first element, the dimensions along and across its lines, and their
  /// count.
  SmallVector<Int> origin;
  size_t inner, outer;
  Int lines;
  /// The elements of a line that are in whole chunks, and all of them.
  Int chunked, elements;
  /// With interleaved matrices, `origin` is that of the whole tile, and this is
  /// the strip's first row in it.
  Int firstRow;
};

class StagedStore {
public:
  StagedStore(NVVMBuilder &builder, KernelLowering &kernel, StoreAsyncOp op)
      : builder(builder), kernel(kernel), op(op), tile(op.getTile().getType()),
        elementBytes(tile.getElementTypeBitWidth() / 8),
        dimM(cast<WgmmaLayoutAttr>(tile.getEncoding()).getTransposed()),
        isContiguousAlongM(getContiguousDim(op.getMemref().getType()) == dimM),
        lane(builder.makeOpaque(builder.wrap(kernel.lane)) % kWarpSize),
        share(builder.create<ToVectorOp>(getShareType(tile), op.getTile())) {}

  void emit() {
    int64_t numBuffers = kernel.plan.stagingBuffers;
    Int warp = kernel.getWarpInRole(builder, op);
    Int buffers =
        builder.wrap(kernel.sharedBase) + kernel.getRolePlan(op).stagingOffset;
    buffers = buffers + warp * (numBuffers * kStagingBufferBytes);

    bool alternates =
        kernel.alternatingRoles.contains(op->getParentOfType<RoleOp>());
    if (kernel.proxyCrossings.contains(op))
      builder.fenceGlobalProxy();
    int64_t strip = 0, firstRegister = 0;
    for (int64_t m = 0; m < tile.getDimSize(dimM);
         m += kWarpgroupWarps * kBandHeight) {
      int64_t n = 0;
      for (int64_t stripWidth : cutBand(tile)) {
        // Otherwise the first strip waits for both buffers, as it cannot know
        // which an earlier store used last.
        bool waits = numBuffers == 1 || alternates || strip != 1;
        if (hasTma && waits)
          builder.create<NVVM::CpAsyncBulkWaitGroupOp>(
              numBuffers > 1 && (alternates || strip > 0),
              builder.getOpBuilder().getUnitAttr());
        if (waits)
          builder.syncWarp();
        Int buffer = buffers + strip++ % numBuffers * kStagingBufferBytes;
        stage(buffer, stripWidth, firstRegister);
        send(buffer, stripWidth, warp % kWarpgroupWarps * kBandHeight + m, n);
        n += stripWidth;
        firstRegister += stripWidth / kGroupWidth * kGroupSize;
      }
    }
  }

private:
  SharedLayout getBox(int64_t stripWidth) const {
    if (isContiguousAlongM)
      return {stripWidth, kBandHeight * elementBytes};
    return {kBandHeight, stripWidth * elementBytes};
  }

  /// Returns the pointer to element (m, n) of a strip.
  Value locate(Int buffer, int64_t stripWidth, Int m, Int n) {
    if (isContiguousAlongM)
      std::swap(m, n);
    return builder.sharedPointer(
        buffer + getBox(stripWidth).getOffset(m, n * elementBytes));
  }

  Value getRegisters(int64_t first, int64_t count) {
    return builder.create<vector::ExtractStridedSliceOp>(share, first, count,
                                                         1);
  }

  void stage(Int buffer, int64_t stripWidth, int64_t firstRegister) {
    if (elementBytes == 2 && kernel.plan.chip.has(kStMatrix))
      return stageMatrices(buffer, stripWidth, firstRegister);
    // Two neighbours along N go together where they are neighbours in memory.
    int64_t step = isContiguousAlongM ? 1 : 2;
    for (int64_t i = 0; i < stripWidth / kGroupWidth * kGroupSize; i += step) {
      Int m = lane / 4 + i / 2 % 2 * 8;
      Int n = lane % 4 * 2 + (i / kGroupSize * kGroupWidth + i % 2);
      Value pointer = locate(buffer, stripWidth, m, n);
      builder.create<LLVM::StoreOp>(getRegisters(firstRegister + i, step),
                                    pointer, step * elementBytes);
    }
  }

  /// Writes 16-bit elements with `stmatrix`, up to four 8x8 matrices at a time.
  void stageMatrices(Int buffer, int64_t stripWidth, int64_t firstRegister) {
    OpBuilder &opBuilder = builder.getOpBuilder();
    int64_t step = std::min(2 * kGroupWidth, stripWidth);
    // Each run of 8 lanes gives the addresses of the lines of one matrix.
    Int m = lane / 8 % 2 * 8, n = lane / 16 * kGroupWidth % step;
    Int &line = isContiguousAlongM ? n : m;
    line = line + lane % 8;
    for (int64_t first = 0; first < stripWidth; first += step) {
      SmallVector<Value> matrices;
      for (int64_t i = 0; i < step / kGroupWidth * kGroupSize; i += 2)
        matrices.push_back(builder.create<LLVM::BitcastOp>(
            opBuilder.getI32Type(),
            getRegisters(firstRegister + first / kGroupWidth * kGroupSize + i,
                         2)));
      builder.storeMatrices(locate(buffer, stripWidth, m, n + first), matrices,
                            isContiguousAlongM);
    }
  }

  /// Starts the copy of a staged strip to (m, n) of the tile's place in memory.
  void send(Int buffer, int64_t stripWidth, Int m, int64_t n) {
    if (hasTma)
      builder.fenceSharedProxy();
    builder.syncWarp();
    // Counted along the memref's contiguous dimension, and along its lines.
    Int offsets[] = {builder.i32(n), m};
    if (isContiguousAlongM)
      std::swap(offsets[0], offsets[1]);
    SharedLayout box = getBox(stripWidth);
    Strip strip = place(buffer, box, offsets[0], offsets[1]);
    if (hasTma &&
        (kBandHeight % matrices == 0 || matrices % kBandHeight == 0)) {
      sendWithTma(strip, offsets);
    } else {
      kernel.arrays.get(builder, op.getMemref());
      copyChunks(strip);
      // Each strip is one group, so that the waits of other stores count right.
      if (hasTma)
        builder.onElectedThread(
            [&] { builder.create<NVVM::CpAsyncBulkCommitGroupOp>(); });
    }
    copyLineEnds(strip);
  }

  TensorMaps::Access locateBox(SharedLayout box, ArrayRef<Int> offsets) {
    auto access = [&](auto shape, ArrayRef<Int> steps) {
      TensorMaps::Access target = kernel.tensorMaps.access(
          builder, op.getMemref(), op.getIndices(), shape, /*isStore=*/true);
      if (op.getAdd() && isa<FloatType>(tile.getElementType()))
        twnv::TWNVDialect::FloatTypeAttrHelper(op.getContext())
            .setAttr(target.map.getDefiningOp(),
                     TypeAttr::get(tile.getElementType()));
      for (auto [coordinate, step] : llvm::zip(target.coordinates, steps))
        coordinate = coordinate + step;
      return target;
    };
    if (matrices == 1)
      return access(box, offsets);
    int64_t perBox = std::min(matrices, box.lines);
    return access(
        TensorMaps::InterleavedBox{perBox, box.lines / perBox, box.lineBytes},
        {offsets[0], offsets[1] % matrices, offsets[1] / matrices});
  }

  void sendWithTma(const Strip &strip, ArrayRef<Int> offsets) {
    Int isWhole =
        op.getRowEnd() ? strip.lines == strip.box.lines : builder.i1(true);
    builder.onElectedThread([&] {
      builder.ifThen(isWhole, [&] {
        auto [map, coordinates] = locateBox(strip.box, offsets);
        Value source = builder.sharedPointer(strip.buffer);
        if (op.getAdd())
          builder.create<NVVM::CpAsyncBulkTensorReduceOp>(
              map, source, NVVM::TMAReduxKind::ADD, NVVM::TMAStoreMode::TILE,
              toValues(coordinates), /*l2CacheHint=*/Value());
        else
          builder.create<NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp>(
              map, source, toValues(coordinates),
              /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE,
              /*predicate=*/Value());
      });
      // Even if it is empty, so that each strip is one group.
      builder.create<NVVM::CpAsyncBulkCommitGroupOp>();
    });
    builder.ifThen(!isWhole, [&] { copyChunks(strip); });
  }

  Strip place(Int buffer, SharedLayout box, Int elementOffset, Int lineOffset) {
    TypedValue<MemRefType> memref = op.getMemref();
    size_t firstTileDim = op.getIndices().size() - 2;
    size_t inner = firstTileDim + *getContiguousDim(memref.getType()),
           outer = 2 * firstTileDim + 1 - inner;
    SmallVector<Int> origin = builder.wrap(op.getIndices());
    origin[inner] = origin[inner] + elementOffset;
    if (matrices == 1)
      origin[outer] = origin[outer] + lineOffset;

    Int end = getSize(outer);
    if (op.getRowEnd())
      end = min(end, builder.atLeastZero(op.getRowEnd()));
    for (size_t dim : llvm::seq(firstTileDim))
      end = select(origin[dim] < getSize(dim), end, 0);
    auto countUpTo = [](Int limit, Int first, int64_t most) {
      return min(max(limit, first) - first, most);
    };
    Int elements =
        countUpTo(getSize(inner), origin[inner], box.lineBytes / elementBytes);
    Int lines =
        matrices == 1
            ? countUpTo(end, origin[outer], box.lines)
            : countUpTo(countUpTo(end, origin[outer], tile.getDimSize(0)) *
                            matrices,
                        lineOffset, box.lines);
    return {buffer,
            box,
            origin,
            inner,
            outer,
            lines,
            elements - elements % getChunkSize(),
            elements,
            lineOffset};
  }

  Int getSize(size_t dim) {
    Value memref = op.getMemref();
    return builder.pure<memref::DimOp>(memref, memref, dim).to(lane.getType());
  }

  int64_t getChunkSize() const {
    return SharedLayout::kChunkBytes / elementBytes;
  }

  /// Copies `count` elements of a line with this thread.
  void copy(const Strip &strip, Int line, Int element, int64_t count) {
    Value values = builder.create<LLVM::LoadOp>(
        VectorType::get(count, tile.getElementType()),
        builder.sharedPointer(
            strip.buffer + strip.box.getOffset(line, element * elementBytes)),
        count * elementBytes);
    SmallVector<Int> indices = strip.origin;
    indices[strip.inner] = indices[strip.inner] + element;
    if (matrices == 1) {
      indices[strip.outer] = indices[strip.outer] + line;
      return write(strip, values, indices);
    }
    auto [row, turn] = divMod(strip.firstRow + line, matrices);
    indices[strip.outer] = indices[strip.outer] + row;
    Int &matrix = indices[strip.outer - 1];
    matrix = matrix + turn;
    builder.ifThen(matrix < getSize(strip.outer - 1),
                   [&] { write(strip, values, indices); });
  }

  void write(const Strip &strip, Value values, ArrayRef<Int> indices) {
    SmallVector<Value> place =
        toValues(llvm::map_to_vector(indices, std::mem_fn(&Int::toIndex)));
    Value memref = op.getMemref();
    int64_t count = cast<VectorType>(values.getType()).getNumElements();
    if (op.getAdd()) {
      for (int64_t i : llvm::seq(count)) {
        place[strip.inner] = (indices[strip.inner] + i).toIndex();
        emitAtomicAdd(builder, builder.create<vector::ExtractOp>(values, i),
                      memref, place);
      }
      return;
    }
    if (count == 1) {
      builder.create<memref::StoreOp>(
          builder.create<vector::ExtractOp>(values, 0), memref, place);
      return;
    }
    // A vector lies along the last dimension.
    if (strip.inner < strip.outer) {
      auto order = llvm::to_vector(llvm::seq<unsigned>(place.size()));
      std::swap(order[strip.inner], order[strip.outer]);
      std::swap(place[strip.inner], place[strip.outer]);
      memref = builder.create<memref::TransposeOp>(
          memref, AffineMapAttr::get(
                      AffineMap::getPermutationMap(order, op.getContext())));
    }
    builder.create<vector::StoreOp>(values, memref, place)
        .setAlignment(SharedLayout::kChunkBytes);
  }

  /// Stands in for TMA, also where that cannot stop at a row.
  void copyChunks(const Strip &strip) {
    int64_t perLine = strip.box.lineBytes / SharedLayout::kChunkBytes;
    builder.forLoop(lane, strip.lines * perLine, kWarpSize, [&](Int chunk) {
      Int element = chunk % perLine * getChunkSize();
      builder.ifThen(element < strip.chunked, [&] {
        copy(strip, chunk / perLine, element, getChunkSize());
      });
    });
  }

  /// Copies what lies past the last whole chunk of the memref's lines, which
  /// TMA cannot write. Each lane takes whole lines.
  void copyLineEnds(const Strip &strip) {
    builder.ifThen(strip.chunked != strip.elements, [&] {
      // ptxas does not hoist a shuffle, so the addresses of this rare path take
      // no registers during the main loop.
      Int first = builder.broadcast(strip.chunked);
      builder.forLoop(lane, strip.lines, kWarpSize, [&](Int line) {
        builder.forLoop(first, strip.elements, 1,
                        [&](Int element) { copy(strip, line, element, 1); });
      });
    });
  }

  NVVMBuilder &builder;
  KernelLowering &kernel;
  StoreAsyncOp op;
  bool hasTma = kernel.plan.chip.hasTma();
  int64_t matrices = op.getInterleave();
  RankedTensorType tile;
  int64_t elementBytes;
  /// The dimension of the tile that is the layout's M.
  unsigned dimM;
  bool isContiguousAlongM;
  Int lane;
  Value share;
};

struct StoreAsyncLowering : KernelPattern<StoreAsyncOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(StoreAsyncOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    StagedStore(builder, kernel, op).emit();
    rewriter.eraseOp(op);
    return success();
  }
};

struct AwaitStoresLowering : KernelPattern<AwaitStoresOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(AwaitStoresOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    if (kernel.plan.chip.hasTma()) {
      builder.create<NVVM::CpAsyncBulkWaitGroupOp>(0, /*read=*/nullptr);
      // Threads write what TMA cannot, such as the ends of rows.
      builder.fenceGlobalProxy();
    }
    builder.syncWarp();
    rewriter.eraseOp(op);
    return success();
  }
};
} // namespace

bool tw::alternatesBuffers(RoleOp role) {
  WalkResult result = role.walk([](StoreAsyncOp store) {
    return WalkResult(
        success(cutBand(store.getTile().getType()).size() % 2 == 0));
  });
  return !result.wasInterrupted();
}

void tw::populateStorePatterns(const TypeConverter &converter,
                               RewritePatternSet &patterns,
                               KernelLowering &kernel) {
  patterns.add<AwaitStoresLowering, StoreAsyncLowering>(
      converter, patterns.getContext(), kernel);
}
