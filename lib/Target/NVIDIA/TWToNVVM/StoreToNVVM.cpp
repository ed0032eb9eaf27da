//===- StoreToNVVM.cpp - Stores staged through shared memory --------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Each warp holds bands of 16 along the layout's M. It cuts a band into strips
// along N and sends them through buffers of its own, so a store needs no
// barrier between warps. Where there is no TMA, the warp empties them itself.

#include "StripWriter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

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

class StagedStore {
public:
  StagedStore(NVVMBuilder &builder, KernelLowering &kernel, StoreAsyncOp op)
      : builder(builder), kernel(kernel), op(op), tile(op.getTile().getType()),
        elementBytes(tile.getElementTypeBitWidth() / 8),
        dimM(cast<WgmmaLayoutAttr>(tile.getEncoding()).getTransposed()),
        isContiguousAlongM(getContiguousDim(op.getMemref().getType()) == dimM),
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
    auto layout = cast<WgmmaLayoutAttr>(tile.getEncoding());
    for (int64_t block :
         llvm::seq(tile.getDimSize(dimM) / WgmmaLayoutAttr::kBlockRows)) {
      int64_t m = layout.locateBlock(block), n = 0;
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
        send(buffer, stripWidth, warp % kWarpgroupWarps * layout.getBand() + m,
             n);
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
    // Counted along the memref's contiguous dimension, and along its lines.
    Int offsets[] = {builder.i32(n), m};
    if (isContiguousAlongM)
      std::swap(offsets[0], offsets[1]);
    writer.write(buffer, getBox(stripWidth), offsets[0], offsets[1]);
  }

  NVVMBuilder &builder;
  KernelLowering &kernel;
  StoreAsyncOp op;
  bool hasTma = kernel.plan.chip.hasTma();
  StripWriter writer{builder, kernel, op, op.getInterleave()};
  RankedTensorType tile;
  int64_t elementBytes;
  /// The dimension of the tile that is the layout's M.
  unsigned dimM;
  bool isContiguousAlongM;
  Int lane = writer.getLane();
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

/// The warps of the replica take turns at the boxes of the tile's panels.
struct SharedCopyLowering : KernelPattern<SharedCopyOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(SharedCopyOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    SharedLayout layout = op.getTile().getType().getLayout();
    SharedLayout box = {chooseBoxLines(layout.lines), layout.getSwizzleBytes()};
    auto warps = static_cast<int64_t>(op->getParentOfType<RoleOp>().getWarps());
    Int warp = kernel.getWarpInRole(builder, op) % warps;
    if (kernel.proxyCrossings.contains(op))
      builder.fenceGlobalProxy();

    StripWriter writer(builder, kernel, op, /*matrices=*/1);
    int64_t index = 0;
    for (int64_t byte = 0; byte < layout.lineBytes; byte += box.lineBytes)
      for (int64_t line = 0; line < layout.lines; line += box.lines)
        builder.ifThen(warp == index++ % warps, [&] {
          writer.write(builder.wrap(operands.getTile().front()) +
                           layout.getLinearOffset(line, byte),
                       box, builder.i32(byte / getElementBytes(op.getMemref())),
                       builder.i32(line));
        });
    if (kernel.plan.chip.hasTma())
      builder.create<NVVM::CpAsyncBulkWaitGroupOp>(0, rewriter.getUnitAttr());
    builder.syncWarp();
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
  patterns.add<AwaitStoresLowering, SharedCopyLowering, StoreAsyncLowering>(
      converter, patterns.getContext(), kernel);
}
