//===- WgmmaToNVVM.cpp - MMAs as wgmma ------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A pending tile lowers to a thread's registers.

#include "Target/NVIDIA/TWToNVVM/KernelLowering.h"

#include "Dialect/TW/Analysis/Sources.h"
#include "Target/NVIDIA/TWToNVVM/SharedOperand.h"
#include "Target/NVIDIA/Transforms/FirstStep.h"
#include "Target/NVIDIA/Transforms/MmaWidths.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tilework/Dialect/TWNV/TWNV.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
constexpr int64_t kInstructionM = 64;

/// An A operand in registers. `wgmma` reads it for as long as it runs, so each
/// MMA gets a copy that nothing else writes.
class RegisterOperand {
public:
  RegisterOperand(IntBuilder &builder, MmaOp op, Value a, bool isInvariant)
      : builder(builder), op(op), a(a), layout(getLayout(a.getType())),
        isInvariant(isInvariant) {}

  /// Returns the four words of each instruction in a commit group, by K step
  /// and then by block of rows. They must be written before the fence.
  SmallVector<Value> prepare(size_t group, llvm::iota_range<int64_t> steps) {
    OpBuilder &opBuilder = builder.getOpBuilder();
    OpBuilder::InsertionGuard guard(opBuilder);
    bool isOvertaken = !op.getOperandWaits().empty();
    if (isOvertaken)
      builder.create<NVVM::WgmmaWaitGroupSyncOp>(op.getOperandWaits()[group]);
    else
      opBuilder.setInsertionPoint(findOutermostReuse());

    VectorType share = getShareType(a.getType());
    Value words = builder.create<vector::BitCastOp>(
        VectorType::get(share.getNumElements() / 2, opBuilder.getI32Type()),
        builder.create<ToVectorOp>(share, a));
    SmallVector<Value> fragments;
    for (int64_t step : steps)
      for (int64_t row = 0; row < op.getShapeOfA()[0]; row += kInstructionM) {
        int64_t first =
            layout.findRegister({row, step * op.getInstructionDepth()}) / 2;
        fragments.push_back(builder.create<twnv::CopyOp>(
            builder.create<vector::ExtractStridedSliceOp>(words, first, kWords,
                                                          1),
            /*opaque=*/isOvertaken, isInvariant));
      }
    return fragments;
  }

private:
  static constexpr int64_t kWords = 4;

  /// Returns the outermost loop whose steps share the operand, or else the MMA.
  Operation *findOutermostReuse() {
    Operation *found = op, *holder = a.getParentRegion()->getParentOp();
    for (Operation *parent = op->getParentOp();
         parent != holder && !isa<RoleOp>(parent);
         parent = parent->getParentOp())
      if (auto branch = dyn_cast<RegionBranchOpInterface>(parent);
          branch && branch.hasLoop())
        found = parent;
    return found;
  }

  IntBuilder &builder;
  MmaOp op;
  Value a;
  RegisterLayout layout;
  bool isInvariant;
};

/// Returns the sum whose registers a new one takes over: the last one awaited,
/// if a `tw.settle` has ended its uses. With fresh registers, ptxas would start
/// the MMA among those uses, and so need room for both.
Value findSpentSum(MmaZeroOp zero) {
  Operation *settle = nullptr;
  for (Operation *op = zero->getPrevNode(); op && !contains<MmaOp>(op);
       op = op->getPrevNode()) {
    if (isa<SettleOp>(op) && !settle)
      settle = op;
    auto await = dyn_cast<AwaitOp>(op);
    if (!await)
      continue;
    auto isSettled = [&](Operation *user) {
      return user->getBlock() == op->getBlock() &&
             user->isBeforeInBlock(settle);
    };
    bool isSpent = settle && await.getSum().getType() == zero.getType() &&
                   llvm::all_of(await->getUsers(), isSettled);
    return isSpent ? await.getTile() : Value();
  }
  return {};
}

struct SettlePattern : KernelPattern<SettleOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(SettleOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    Value share =
        builder.create<ToVectorOp>(getShareType(op.getType()), op.getTile());
    Value pinned = builder.create<twnv::PinOp>(share);
    if (!precedesOwnMmas(op))
      builder.create<twnv::CutOp>(pinned);
    rewriter.replaceOpWithNewOp<FromVectorOp>(op, op.getType(), pinned);
    return success();
  }

  /// Returns true if the rest of the block starts MMAs, and awaits no others.
  /// ptxas then has no wait to hoist, and a cut would only delay them.
  static bool precedesOwnMmas(SettleOp op) {
    DenseSet<Value> started;
    for (Operation *at = op->getNextNode(); at; at = at->getNextNode()) {
      if (auto mma = dyn_cast<MmaOp>(at)) {
        if (!mma.getAcc().getDefiningOp<MmaZeroOp>())
          return false;
        started.insert(mma.getSum());
      } else if (auto await = dyn_cast<AwaitOp>(at)) {
        if (!started.contains(await.getSum()))
          return false;
      }
    }
    return !started.empty();
  }
};

struct ZeroPattern : KernelPattern<MmaZeroOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(MmaZeroOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    IntBuilder builder(rewriter, op.getLoc());
    VectorType share = getShareType(op.getType().getTile());
    if (!llvm::all_of(op->getUsers(), llvm::IsaPred<MmaOp>))
      rewriter.replaceOpWithNewOp<twnv::PinOp>(
          op, builder.create<arith::ConstantOp>(rewriter.getZeroAttr(share)));
    else if (Value spent = findSpentSum(op))
      rewriter.replaceOpWithNewOp<twnv::PinOp>(
          op, builder.create<ToVectorOp>(share, spent));
    else
      rewriter.replaceOpWithNewOp<LLVM::UndefOp>(op, share);
    return success();
  }
};

/// A sum that no step has started, and that `peelFirstStep` clears later.
struct SkippedSumPattern : KernelPattern<ub::PoisonOp> {
  using KernelPattern::KernelPattern;
  LogicalResult
  matchAndRewrite(ub::PoisonOp op, Operands,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<LLVM::UndefOp>(
        op, getTypeConverter()->convertType(op.getType()));
    return success();
  }
};

struct MmaPattern : KernelPattern<MmaOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(MmaOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    RankedTensorType tile = op.getTileType();
    VectorType share = getShareType(tile);
    Value registers = operands.getAcc().front();
    if (isTile(registers.getType()))
      registers = builder.create<twnv::PinOp>(
          builder.create<ToVectorOp>(share, registers));

    auto locate = [&](OpOperand &operand, ValueRange lowered) -> Value {
      return kernel.redescribedTiles.contains(&operand)
                 ? builder.makeOpaque(builder.wrap(lowered.front()))
                 : lowered.front();
    };
    auto [a, b] = describeOperands(
        builder, op, locate(op.getAMutable(), operands.getA()),
        locate(op.getBMutable(), operands.getB()), /*forTcgen05=*/false);
    bool isSwapped = cast<WgmmaLayoutAttr>(tile.getEncoding()).getTransposed();

    // Each block of 64 rows has its own run of registers, of which a narrowed
    // MMA writes the first.
    int64_t numBlocks = tile.getDimSize(isSwapped) / kInstructionM;
    int64_t blockSize = share.getNumElements() / numBlocks;
    int64_t written = getInstructionWidth(op) / 2;
    SmallVector<Value> blocks;
    for (int64_t block : llvm::seq(numBlocks))
      blocks.push_back(rewriter.createOrFold<vector::ExtractStridedSliceOp>(
          op.getLoc(), registers, block * blockSize, written, 1));
    bool startsSum = op.getAcc().getDefiningOp<MmaZeroOp>();
    if (startsSum && written < blockSize)
      registers = builder.create<twnv::PinOp>(
          builder.create<arith::ConstantOp>(rewriter.getZeroAttr(share)));

    std::optional<RegisterOperand> inRegisters;
    if (!a)
      inRegisters.emplace(builder, op, operands.getA().front(),
                          kernel.invariantOperands.contains(op));
    int64_t depth = op.getInstructionDepth(),
            steps = op.getShapeOfA()[1] / depth;
    auto groups =
        static_cast<int64_t>(std::max<size_t>(1, op.getOperandWaits().size()));
    for (int64_t group : llvm::seq(groups)) {
      auto ownSteps =
          llvm::seq(steps * group / groups, steps * (group + 1) / groups);
      SmallVector<Value> fragments;
      if (inRegisters)
        fragments = inRegisters->prepare(group, ownSteps);
      const Value *fragment = fragments.begin();
      builder.create<NVVM::WgmmaFenceAlignedOp>();
      for (int64_t step : ownSteps) {
        Value descriptorB = b.describe(0, step * depth);
        for (int64_t block : llvm::seq(numBlocks))
          blocks[block] = builder.create<twnv::WgmmaOp>(
              op.getElementType(),
              a ? Value(a->describe(block * kInstructionM, step * depth))
                : *fragment++,
              descriptorB, blocks[block], builder.i1(step > 0 || !startsSum),
              a && a->isTransposed(), b.isTransposed());
      }
      builder.create<NVVM::WgmmaGroupSyncAlignedOp>();
    }

    for (auto [index, block] : llvm::enumerate(blocks))
      registers = rewriter.createOrFold<vector::InsertStridedSliceOp>(
          op.getLoc(), block, registers,
          static_cast<int64_t>(index) * blockSize, 1);
    rewriter.replaceOp(op, registers);
    return success();
  }
};

struct AwaitPattern : KernelPattern<AwaitOp> {
  using KernelPattern::KernelPattern;

  LogicalResult
  matchAndRewrite(AwaitOp op, Operands operands,
                  ConversionPatternRewriter &rewriter) const override {
    NVVMBuilder builder(rewriter, op.getLoc());
    Value registers = builder.create<twnv::WgmmaWaitOp>(
        op.getInFlight().value_or(0), operands.getSum()[0]);
    emitDeferredReleases(builder, kernel, op);

    rewriter.replaceOpWithNewOp<FromVectorOp>(op, op.getType(), registers);
    return success();
  }
};
} // namespace

/// Returns true if each step of `loop` reads or sums something that goes into
/// every element of `value`. Scalars do not count: LLVM may find that the bits
/// which matter stay the same.
static bool surelyVaries(Value value, Operation *loop,
                         DenseMap<Value, bool> &known) {
  Operation *parent = value.getParentRegion()->getParentOp();
  if (!loop->isAncestor(parent) || value.getType().isIntOrIndexOrFloat())
    return false;
  if (auto [entry, isNew] = known.try_emplace(value, false); !isNew)
    return entry->second;

  auto varies = [&](Value source) { return surelyVaries(source, loop, known); };
  Operation *maker = value.getDefiningOp();
  bool result = false;
  if (auto branch = dyn_cast<RegionBranchOpInterface>(maker ? maker : parent)) {
    RegionBranchInverseSuccessorMapping sources;
    branch.getSuccessorInputOperandMapping(sources);
    result = sources.contains(value) &&
             llvm::all_of(sources.at(value), [&](OpOperand *source) {
               return source->getOwner() == loop || varies(source->get());
             });
  } else if (auto select = dyn_cast_if_present<arith::SelectOp>(maker)) {
    result = varies(select.getTrueValue()) && varies(select.getFalseValue());
  } else if (isa_and_present<ConcatOp>(maker)) {
    result = llvm::all_of(maker->getOperands(), varies);
  } else if (maker && !isa<FromVectorOp>(maker)) {
    result = (!isMemoryEffectFree(maker) && !isa<ConvertOp, SettleOp>(maker)) ||
             llvm::any_of(maker->getOperands(), varies);
  }
  return known[value] = result;
}

static bool mayHaveInvariantOperand(MmaOp op) {
  Region *steps = getEnclosingRepetitiveRegion(op.getOperation());
  DenseMap<Value, bool> known;
  return steps && op.readsRegistersInFlight() &&
         !surelyVaries(op.getA(), steps->getParentOp(), known);
}

/// LLVM would hoist the descriptors of a shared tile that outlives a loop's
/// steps. Those of more than one overflow the uniform registers.
static void findRedescribedTiles(KernelLowering &kernel, RoleOp role) {
  llvm::MapVector<Region *, SmallVector<OpOperand *>> byLoop;
  role.walk([&](MmaOp mma) {
    Region *steps = getEnclosingRepetitiveRegion(mma.getOperation());
    for (OpOperand &operand : mma->getOpOperands())
      if (steps && isa<SharedType>(operand.get().getType()) &&
          !steps->isAncestor(operand.get().getParentRegion()))
        byLoop[steps].push_back(&operand);
  });
  for (ArrayRef<OpOperand *> operands : llvm::make_second_range(byLoop))
    if (operands.size() > 1)
      kernel.redescribedTiles.insert_range(operands);
}

namespace {
struct WgmmaLowering : MmaLowering {
  bool isAsynchronous() const override { return true; }

  void prepare(KernelLowering &kernel, RoleOp role) const override {
    specializeWidths(role);
    role.walk(peelFirstStep);
    findRedescribedTiles(kernel, role);
    role.walk([&](MmaOp mma) {
      if (mayHaveInvariantOperand(mma))
        kernel.invariantOperands.insert(mma);
    });
  }

  void populate(TypeConverter &converter, RewritePatternSet &patterns,
                KernelLowering &kernel) const override {
    converter.addConversion(
        [](PendingType type) { return getShareType(type.getTile()); });
    patterns.add<AwaitPattern, MmaPattern, SettlePattern, SkippedSumPattern,
                 ZeroPattern>(converter, patterns.getContext(), kernel);
  }
};
} // namespace

const MmaLowering &tw::getWgmmaLowering() {
  static const WgmmaLowering lowering;
  return lowering;
}
