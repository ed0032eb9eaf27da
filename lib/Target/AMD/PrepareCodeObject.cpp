//===- PrepareCodeObject.cpp - Code that links without ROCm ---------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Target/AMD/Passes.h"

#include "Support/Chip.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {
#define GEN_PASS_DEF_PREPARECODEOBJECTPASS
#include "tilework/Target/AMD/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

static constexpr unsigned kConstantSpace = 4, kPrivateSpace = 5;

/// Since version 5 of the code object, the implicit arguments start with three
/// 32-bit counts of CTAs, and then three 16-bit sizes of a CTA.
template <typename OpTy, int32_t kOffset, unsigned kBits>
static LogicalResult readImplicitArgument(OpTy op, PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  Type pointer = rewriter.getType<LLVM::LLVMPointerType>(kConstantSpace);
  Value arguments =
      LLVM::CallIntrinsicOp::create(
          rewriter, loc, pointer,
          rewriter.getStringAttr("llvm.amdgcn.implicitarg.ptr"), ValueRange())
          .getResult(0);
  Value field =
      LLVM::GEPOp::create(rewriter, loc, pointer, rewriter.getI8Type(),
                          arguments, ArrayRef<LLVM::GEPArg>{kOffset});
  Value value = LLVM::LoadOp::create(rewriter, loc,
                                     rewriter.getIntegerType(kBits), field);
  if (value.getType() != op.getType())
    value = LLVM::ZExtOp::create(rewriter, loc, op.getType(), value);
  rewriter.replaceOp(op, value);
  return success();
}

static LogicalResult makePrivate(LLVM::AllocaOp op, PatternRewriter &rewriter) {
  if (op.getType().getAddressSpace() == kPrivateSpace)
    return failure();
  Value variable = LLVM::AllocaOp::create(
      rewriter, op.getLoc(),
      rewriter.getType<LLVM::LLVMPointerType>(kPrivateSpace), op.getElemType(),
      op.getArraySize(), op.getAlignment().value_or(0));
  rewriter.replaceOpWithNewOp<LLVM::AddrSpaceCastOp>(op, op.getType(),
                                                     variable);
  return success();
}

/// Without this, a code object could not be launched with over 256 threads.
static void boundThreads(LLVM::LLVMFuncOp function) {
  auto *dialect =
      function.getContext()->getLoadedDialect<ROCDL::ROCDLDialect>();
  if (!dialect || !dialect->getKernelAttrHelper().isAttrPresent(function))
    return;
  std::string range = "1," + std::to_string(Chip::kMaxThreadsPerCta);
  if (auto sizes =
          dialect->getReqdWorkGroupSizeAttrHelper().getAttr(function)) {
    std::string threads = std::to_string(llvm::product_of(sizes.asArrayRef()));
    range = threads + "," + threads;
  }
  dialect->getFlatWorkGroupSizeAttrHelper().setAttr(
      function, StringAttr::get(function.getContext(), range));
}

namespace {
struct PrepareCodeObjectPass
    : tw::impl::PrepareCodeObjectPassBase<PrepareCodeObjectPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(makePrivate)
        .add(readImplicitArgument<ROCDL::GridDimXOp, 0, 32>)
        .add(readImplicitArgument<ROCDL::GridDimYOp, 4, 32>)
        .add(readImplicitArgument<ROCDL::GridDimZOp, 8, 32>)
        .add(readImplicitArgument<ROCDL::BlockDimXOp, 12, 16>)
        .add(readImplicitArgument<ROCDL::BlockDimYOp, 14, 16>)
        .add(readImplicitArgument<ROCDL::BlockDimZOp, 16, 16>);
    walkAndApplyPatterns(getOperation(), std::move(patterns));

    for (auto function : getOperation().getOps<LLVM::LLVMFuncOp>())
      boundThreads(function);

    getOperation().walk([&](Operation *op) {
      if (isa<ExpectOp, MarkOp>(op))
        return op->erase();
      auto call = dyn_cast<LLVM::CallOp>(op);
      auto callee =
          call ? dyn_cast_if_present<LLVM::LLVMFuncOp>(call.resolveCallable())
               : nullptr;
      if (callee && callee.isExternal()) {
        op->emitError()
            << "this needs '" << callee.getName()
            << "' from ROCm's device library, which Tilework does not link; "
               "remove it, or run it on the emulator";
        signalPassFailure();
      }
    });
  }
};
} // namespace
