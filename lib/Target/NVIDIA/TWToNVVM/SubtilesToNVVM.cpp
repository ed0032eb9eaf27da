//===- SubtilesToNVVM.cpp - Register tiles to and from slots --------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tw;

namespace {
/// Finds a thread's registers in a shared tile. They move in runs, or as the
/// matrices of `ldmatrix` and `stmatrix`.
class SubtileAccess {
public:
  template <typename OpTy>
  SubtileAccess(NVVMBuilder &builder, KernelLowering &kernel, OpTy op,
                Value address)
      : builder(builder), shared(op.getShared().getType()),
        tile(op.getTile().getType()), layout(getLayout(tile)),
        shape(tile.getShape()), bits(tile.getElementTypeBitWidth()),
        inner(shared.getContiguousDim()), address(builder.wrap(address)),
        thread(kernel.getThreadInRole(builder, op) % layout.getNumThreads()),
        part(op.getPart() ? builder.wrap(op.getPart()) : builder.i32(0)),
        exists(kernel.unprovenParts.contains(op) ? part < countParts()
                                                 : builder.i1(true)) {
    if (op.getTransposed()) {
      layout = layout.transpose();
      std::reverse(shape.begin(), shape.end());
    }
    length = std::gcd(layout.getRunLength(inner),
                      8 * SharedLayout::kChunkBytes / bits);
    if (auto wgmma = dyn_cast<WgmmaLayoutAttr>(tile.getEncoding());
        wgmma && bits == 16 &&
        (isa<SharedLoadOp>(*op) || kernel.plan.chip.has(kStMatrix))) {
      dimM = wgmma.getTransposed() != op.getTransposed();
      length = shape[1 - *dimM] % 16 == 0 ? 8 : 4;
    }
    if (canAdvance()) {
      auto [line, element] = locateThread(thread, part);
      start = this->address + getOffset(line, element);
    }
  }

  Value load() {
    VectorType share = getShareType(tile);
    Value zeros = builder.create<arith::ConstantOp>(
        builder.getOpBuilder().getZeroAttr(share));
    auto read = [&] {
      SmallVector<Value> pieces;
      for (int64_t first = 0; first < share.getNumElements(); first += length)
        llvm::append_range(pieces, loadRun(first));
      Type piece = pieces.front().getType();
      Value all = builder.create<vector::FromElementsOp>(
          VectorType::get(static_cast<int64_t>(pieces.size()), piece), pieces);
      return SmallVector<Int>{
          builder.wrap(builder.create<vector::BitCastOp>(share, all))};
    };
    return builder.ifThenElse(exists, read, builder.wrap(zeros))[0];
  }

  void store(Value share) {
    builder.ifThen(exists & (layout.getCopy(thread) == 0), [&] {
      for (int64_t first = 0; first < layout.getNumRegisters();
           first += length) {
        Value run = builder.create<vector::BitCastOp>(
            getRunType(), builder.create<vector::ExtractStridedSliceOp>(
                              share, first, length, 1));
        if (dimM)
          builder.storeMatrices(
              locate(first),
              builder.create<vector::ToElementsOp>(run).getElements(),
              /*transposes=*/*dimM == inner);
        else
          builder.create<LLVM::StoreOp>(run, locate(first), length * bits / 8);
      }
    });
  }

private:
  int64_t countParts() const {
    return llvm::product_of(shared.getShape()) / tile.getNumElements();
  }

  /// A run as integers. Those of 4-bit elements are bytes, which hold the pairs
  /// that a conversion takes.
  VectorType getRunType() const {
    int64_t total = std::max<int64_t>(8, length * bits),
            piece = bits == 4 ? 8 : std::min<int64_t>(32, total);
    return VectorType::get(total / piece,
                           builder.getOpBuilder().getIntegerType(piece));
  }

  SmallVector<Value> loadRun(int64_t first) {
    if (dimM)
      return builder.loadMatrices(locate(first), length / 2,
                                  /*transposes=*/*dimM == inner);
    VectorType type = getRunType();
    Value run = builder.create<LLVM::LoadOp>(
        type, locate(first), std::max<int64_t>(1, length * bits / 8));
    SmallVector<Value> pieces(
        builder.create<vector::ToElementsOp>(run).getElements());
    if (length * bits >= 8)
      return pieces;
    Int element =
        locateThread(thread, part).second + locateRegister(first).second;
    Int byte = builder.wrap(pieces.front());
    return {(byte >> (element % 2 * 4).to(byte.getType()))
                .to(builder.getOpBuilder().getIntegerType(4))};
  }

  /// Returns the line, and the element in it, that a thread and a part add. `T`
  /// is an integer or an emitted `Int`.
  template <typename T>
  std::pair<T, T> locateThread(T index, T subtile) const {
    constexpr auto kThread = RegisterLayout::Index::Thread;
    if (shared.isVector())
      return {index * 0,
              layout.getOffset(0, kThread, index) + subtile * shape[0]};
    std::array<T, 2> own = {layout.getOffset(0, kThread, index),
                            layout.getOffset(1, kThread, index)};
    if (dimM) {
      own[*dimM] = index / kWarpSize *
                       cast<WgmmaLayoutAttr>(tile.getEncoding()).getBand() +
                   index / 8 % 2 * 8;
      own[1 - *dimM] = index / 16 % (length / 4) * 8;
      own[1 - inner] = own[1 - inner] + index % 8;
    }
    int64_t perRow = shared.getShape()[1] / shape[1];
    own = {own[0] + subtile / perRow * shape[0],
           own[1] + subtile % perRow * shape[1]};
    return {own[1 - inner], own[inner]};
  }

  std::pair<int64_t, int64_t> locateRegister(int64_t index) const {
    SmallVector<int64_t, 3> place = layout.locateRegister(index);
    return {shared.isVector() ? 0 : place[1 - inner], place[inner]};
  }

  /// A vector has no swizzle.
  template <typename T>
  T getOffset(T line, T element) const {
    T byte = element * bits / 8;
    return shared.isVector() ? byte : shared.getLayout().getOffset(line, byte);
  }

  /// Moves an address on by a register's place. What lies within a chunk is
  /// added, so that such accesses share the rest of their arithmetic.
  template <typename T>
  T advance(T from, int64_t index) const {
    auto [line, element] = locateRegister(index);
    int64_t byte = element * bits / 8,
            within = byte % SharedLayout::kChunkBytes;
    if (shared.isVector())
      return from + byte;
    return shared.getLayout().advance(from, line, byte - within) + within;
  }

  /// Returns true if one address for each thread leads to all of its runs.
  bool canAdvance() const {
    constexpr int64_t kMaxParts = 64;
    if (countParts() > kMaxParts)
      return false;
    for (int64_t subtile : llvm::seq(countParts()))
      for (int64_t index : llvm::seq(layout.getNumThreads())) {
        auto [line, element] = locateThread(index, subtile);
        int64_t own = getOffset(line, element);
        for (int64_t first = 0; first < layout.getNumRegisters();
             first += length)
          if (auto [down, across] = locateRegister(first);
              advance(own, first) != getOffset(line + down, element + across))
            return false;
      }
    return true;
  }

  Value locate(int64_t first) {
    if (start)
      return builder.sharedPointer(advance(*start, first));
    auto [line, element] = locateThread(thread, part);
    auto [down, across] = locateRegister(first);
    return builder.sharedPointer(address +
                                 getOffset(line + down, element + across));
  }

  NVVMBuilder &builder;
  SharedType shared;
  RankedTensorType tile;
  /// Those of the register tile, in the shared tile's coordinates.
  RegisterLayout layout;
  SmallVector<int64_t> shape;
  int64_t bits;
  unsigned inner;
  Int address, thread, part, exists;
  /// The registers of one access.
  int64_t length = 1;
  /// If matrices move, the dimension that is the layout's M.
  std::optional<unsigned> dimM;
  std::optional<Int> start;
};

struct SubtileLoadLowering : KernelPattern<SharedLoadOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(SharedLoadOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    SubtileAccess access(builder, kernel, op, operands.getShared().front());
    rewriter.replaceOpWithNewOp<FromVectorOp>(op, op.getType(), access.load());
    return success();
  }
};

struct SubtileStoreLowering : KernelPattern<SharedStoreOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(SharedStoreOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    SubtileAccess(builder, kernel, op, operands.getShared().front())
        .store(builder.create<ToVectorOp>(getShareType(op.getTile().getType()),
                                          op.getTile()));
    rewriter.eraseOp(op);
    return success();
  }
};

/// The MMAs that use the op read its count of rows.
struct NarrowLowering : KernelPattern<SharedNarrowOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(SharedNarrowOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOp(op, operands.getTile());
    return success();
  }
};
} // namespace

void tw::populateSubtilePatterns(const TypeConverter &converter,
                                 RewritePatternSet &patterns,
                                 KernelLowering &kernel) {
  patterns.add<NarrowLowering, SubtileLoadLowering, SubtileStoreLowering>(
      converter, patterns.getContext(), kernel);
}
