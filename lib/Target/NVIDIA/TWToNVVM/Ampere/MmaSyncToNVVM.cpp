//===- MmaSyncToNVVM.cpp - MMAs as ldmatrix and mma.sync ------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A warp's 16 rows of a `#tw.wgmma` block are a run of m16n8 accumulators, so
// both instructions share that layout. Each warp reads all of the other
// operand. A tile with several blocks along the layout's M therefore needs far
// less of shared memory's bandwidth than a wide one.

#include "Target/NVIDIA/TWToNVVM/KernelLowering.h"

#include "Target/Common/SynchronousMmas.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// The side of a matrix of `ldmatrix`, and the shape of `mma.sync`.
constexpr int64_t kSide = 8, kMmaM = 16, kMmaN = 8, kMmaK = 16;

/// A shared tile from which a warp reads 16x16 blocks. Its outer dimension is
/// the one that is not summed over.
class FragmentSource {
public:
  /// The instruction's A takes its four matrices along the outer dimension
  /// first, and its B along K first.
  FragmentSource(NVVMBuilder &builder, SharedType type, unsigned summedDim,
                 Int address, Int firstOuter, Int lane, bool isA)
      : builder(builder), layout(type.getLayout()),
        isKMajor(type.getContiguousDim() == summedDim) {
    // Each run of 8 lanes gives the addresses of the lines of one matrix.
    Int outer = lane / kSide % 2 * kSide, k = lane / (2 * kSide) * kSide;
    if (!isA)
      std::swap(outer, k);
    auto [line, byte] = orient(firstOuter + outer, k);
    start = address + layout.getOffset(line + lane % kSide, byte);
  }

  /// Returns a word of each of the first `count` matrices of a block.
  SmallVector<Value> load(int64_t outer, int64_t k, int64_t count) {
    auto [line, byte] = orient(outer, k);
    return builder.loadMatrices(
        builder.sharedPointer(layout.advance(start, line, byte)), count,
        /*transposes=*/!isKMajor);
  }

private:
  /// Returns the line and the byte of an element.
  template <typename T>
  std::pair<T, T> orient(T outer, T k) const {
    return isKMajor ? std::pair(outer, k * 2) : std::pair(k, outer * 2);
  }

  NVVMBuilder &builder;
  SharedLayout layout;
  bool isKMajor;
  Int start;
};

/// Adds one instruction's product to four `sums`.
void emitMmaSync(IntBuilder &builder, Type element, ArrayRef<Value> a,
                 ArrayRef<Value> b, MutableArrayRef<Value> sums) {
  auto toOperands = [&](ArrayRef<Value> words) {
    return llvm::map_to_vector(words, [&](Value word) -> Value {
      if (element.isBF16())
        return word;
      return builder.create<LLVM::BitcastOp>(VectorType::get(2, element), word);
    });
  };
  NVVM::MMATypes type =
      element.isBF16() ? NVVM::MMATypes::bf16 : NVVM::MMATypes::f16;
  SmallVector<Value> lhs = toOperands(a), rhs = toOperands(b);
  Value results = builder.create<NVVM::MmaOp>(
      LLVM::LLVMStructType::getLiteral(
          element.getContext(),
          SmallVector<Type>(sums.size(), sums.front().getType())),
      lhs, rhs, ValueRange(sums), ArrayRef<int64_t>{kMmaM, kMmaN, kMmaK},
      /*b1Op=*/std::nullopt, /*intOverflow=*/std::nullopt,
      std::array{type, type},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  for (auto [index, sum] : llvm::enumerate(sums))
    sum = builder.create<LLVM::ExtractValueOp>(results,
                                               static_cast<int64_t>(index));
}

struct MmaSyncPattern : KernelPattern<MmaOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(MmaOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    RankedTensorType tile = op.getTileType();
    Int part = op.getPart() ? builder.wrap(op.getPart()) : builder.i32(0);
    auto [row, column] =
        divMod(part, op.getProductShape()[1] / tile.getDimSize(1));
    Int firsts[] = {row * tile.getDimSize(0), column * tile.getDimSize(1)};
    Int warp = kernel.getWarpInRole(builder, op) % kWarpgroupWarps;

    // The operand along the layout's M is the instruction's A.
    unsigned dimM = cast<WgmmaLayoutAttr>(tile.getEncoding()).getTransposed();
    std::optional<FragmentSource> sources[2];
    for (unsigned dim : {0, 1})
      if (auto shared = dyn_cast<SharedType>(op->getOperand(dim).getType()))
        sources[dim != dimM].emplace(
            builder, shared, dim == 0 ? 1 : op.getSummedDimOfB(),
            builder.wrap(operands.getOperands()[dim].front()),
            dim == dimM ? firsts[dim] + warp * kMmaM : firsts[dim],
            builder.wrap(kernel.lane), /*isA=*/dim == dimM);
    SmallVector<Value> words;
    if (!sources[0])
      words = builder.unpack(op.getA(), rewriter.getI32Type());
    auto loadA = [&](int64_t m, int64_t k) {
      if (sources[0])
        return sources[0]->load(m, k, 4);
      int64_t first = getLayout(op.getA().getType()).findRegister({m, k});
      return SmallVector<Value>(ArrayRef(words).slice(first / 2, 4));
    };

    SmallVector<Value> sums =
        builder.unpack(operands.getAcc().front(), rewriter.getF32Type());
    int64_t width = tile.getDimSize(1 - dimM);
    for (int64_t k = 0; k < op.getShapeOfA()[1]; k += kMmaK) {
      SmallVector<SmallVector<Value>> blocks;
      for (int64_t m = 0; m < tile.getDimSize(dimM);
           m += kWarpgroupWarps * kMmaM)
        blocks.push_back(loadA(m, k));
      for (int64_t n = 0; n < width; n += 2 * kMmaN) {
        SmallVector<Value> b =
            sources[1]->load(n, k, n + kMmaN < width ? 4 : 2);
        for (size_t half = 0; 2 * half < b.size(); ++half)
          for (auto [block, a] : llvm::enumerate(blocks))
            emitMmaSync(builder, op.getElementType(), a,
                        ArrayRef(b).slice(2 * half, 2),
                        MutableArrayRef(sums).slice(
                            (block * width + n) / 2 + 4 * half, 4));
      }
    }
    rewriter.replaceOpWithNewOp<FromVectorOp>(
        op, tile,
        builder.create<vector::FromElementsOp>(getShareType(tile), sums));
    return success();
  }
};

struct MmaSyncLowering : MmaLowering {
  bool isAsynchronous() const override { return false; }

  void populate(TypeConverter &converter, RewritePatternSet &patterns,
                KernelLowering &kernel) const override {
    populateSynchronousMmaConversions(converter, patterns);
    patterns.add<MmaSyncPattern>(converter, patterns.getContext(), kernel);
  }
};
} // namespace

const MmaLowering &tw::getMmaSyncLowering() {
  static const MmaSyncLowering lowering;
  return lowering;
}
