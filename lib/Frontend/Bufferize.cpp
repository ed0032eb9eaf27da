//===- Bufferize.cpp - Tensors as memrefs ---------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Frontend/Passes.h"

#include "Conversion/Utils/HostCode.h"
#include "HiddenDeviceCode.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::tw {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "tilework/Frontend/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

static constexpr llvm::StringLiteral kWritable =
    bufferization::BufferizationDialect::kWritableAttrName;

/// Makes a loop carry each tensor of a static shape in one buffer, so that no
/// allocation leaves an iteration.
static void yieldInPlace(scf::ForOp loop) {
  OpBuilder builder(loop.getBody()->getTerminator());
  for (auto [carried, yielded] : llvm::zip_equal(
           loop.getRegionIterArgs(), *loop.getYieldedValuesMutable())) {
    auto type = dyn_cast<RankedTensorType>(carried.getType());
    if (type && type.hasStaticShape() && yielded.get() != carried &&
        !yielded.get().getDefiningOp<tensor::InsertSliceOp>() &&
        !yielded.get().getDefiningOp<tensor::InsertOp>())
      yielded.set(tensor::createCanonicalRankReducingInsertSliceOp(
          builder, loop.getLoc(), yielded.get(), carried));
  }
}

/// Returns the allocation of which a memref is all elements, in their order.
static memref::AllocOp findWholeAllocation(Value memref) {
  Operation *op = memref.getDefiningOp();
  if (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                      memref::ExpandShapeOp>(op))
    return findWholeAllocation(op->getOperand(0));
  auto alloc = dyn_cast_if_present<memref::AllocOp>(op);
  return alloc && alloc.getType().getLayout().isIdentity() ? alloc : nullptr;
}

static SmallVector<Int> emitSizes(IntBuilder &builder, Value memref) {
  return builder.wrap(getValueOrCreateConstantIndexOp(
      builder.getOpBuilder(), builder.getLoc(),
      memref::getMixedSizes(builder.getOpBuilder(), builder.getLoc(), memref)));
}

static void requireEqual(Int given, Int needed, const Twine &what) {
  Int agrees = given == needed;
  if (agrees.getConstant() != 1)
    given.getBuilder().create<RequireOp>(
        agrees, (what + " is {}, but must be {}").str(),
        toValues({given.toI64(), needed.toI64()}));
}

/// Lets the ops that compute a result write to the caller's array.
static void replaceAllocation(memref::AllocOp alloc, Value result,
                              const Twine &name) {
  OpBuilder opBuilder(alloc);
  IntBuilder builder(opBuilder, alloc.getLoc());
  if (alloc.getType() != result.getType() ||
      !alloc.getType().hasStaticShape()) {
    Int needed = builder.constant(1, opBuilder.getIndexType()), given = needed;
    SmallVector<OpFoldResult> sizes = alloc.getMixedSizes(), strides;
    for (OpFoldResult size : llvm::reverse(sizes)) {
      // The type has a dynamic stride wherever a dynamic size lies within.
      bool isStatic = llvm::all_of(ArrayRef(sizes).take_back(strides.size()),
                                   llvm::IsaPred<Attribute>);
      strides.insert(strides.begin(), isStatic
                                          ? getAsOpFoldResult(Value(needed))
                                          : OpFoldResult(Value(needed)));
      needed = needed * builder.wrap(getValueOrCreateConstantIndexOp(
                            opBuilder, alloc.getLoc(), size));
    }
    for (Int size : emitSizes(builder, result))
      given = given * size;
    requireEqual(given, needed, "the number of elements of " + name);
    result = builder.create<memref::ReinterpretCastOp>(
        alloc.getType(), result, opBuilder.getIndexAttr(0), sizes, strides);
  }
  alloc.replaceAllUsesWith(result);
  alloc.erase();
}

/// Upstream's `buffer-results-to-out-params` copies a result that is reshaped,
/// or whose size is not an argument.
static LogicalResult passResultsAsArguments(func::FuncOp function,
                                            const BitVector &wereTensors) {
  auto returns = llvm::to_vector(function.getOps<func::ReturnOp>());
  for (auto [number, index] : llvm::enumerate(wereTensors.set_bits())) {
    Builder attrs(function);
    if (failed(function.insertArgument(
            function.getNumArguments(), function.getResultTypes()[index],
            attrs.getDictionaryAttr({{kResultAttrName, attrs.getUnitAttr()}}),
            function.getLoc())))
      return failure();
    Value result = function.getArguments().back();
    std::string name = "result" + std::to_string(number);
    for (func::ReturnOp op : returns) {
      OpBuilder opBuilder(op);
      IntBuilder builder(opBuilder, op.getLoc());
      Value returned = op.getOperand(index);
      for (auto [dim, given, needed] : llvm::enumerate(
               emitSizes(builder, result), emitSizes(builder, returned)))
        requireEqual(given, needed, "dimension " + Twine(dim) + " of " + name);
      memref::AllocOp alloc = findWholeAllocation(returned);
      if (alloc && function.getBody().hasOneBlock() &&
          alloc->getBlock() == op->getBlock())
        replaceAllocation(alloc, result, name);
      else
        builder.create<memref::CopyOp>(returned, result);
    }
  }
  for (func::ReturnOp op : returns)
    op->eraseOperands(wereTensors);
  return function.eraseResults(wereTensors);
}

namespace {
struct BufferizePass : tw::impl::BufferizePassBase<BufferizePass> {
  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }

private:
  LogicalResult run(ModuleOp module) {
    // By each entry, which of its results are tensors.
    SmallVector<std::pair<func::FuncOp, BitVector>> entries;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (!function.isPublic() || function.isExternal() || hasTiles(function) ||
          !function.symbolKnownUseEmpty(module))
        continue;
      function->setAttr(kEntryAttrName, UnitAttr::get(&getContext()));
      BitVector &tensors = entries.emplace_back(function, BitVector()).second;
      for (Type type : function.getResultTypes())
        tensors.push_back(isa<RankedTensorType>(type));
      for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
        if (isa<TensorType>(type) && !function.getArgAttr(index, kWritable))
          function.setArgAttr(index, kWritable,
                              BoolAttr::get(&getContext(), false));
    }

    HiddenDeviceCode hidden(module);
    // What is inserted into a tensor is then computed there.
    IRRewriter rewriter(&getContext());
    if (failed(bufferization::eliminateEmptyTensors(rewriter, module)))
      return failure();
    module.walk(yieldInPlace);
    bufferization::OneShotBufferizationOptions options;
    options.allowReturnAllocsFromLoops = true;
    options.bufferizeFunctionBoundaries = true;
    options.setFunctionBoundaryTypeConversion(
        bufferization::LayoutMapOption::IdentityLayoutMap);
    bufferization::BufferizationState state;
    if (failed(
            bufferization::runOneShotModuleBufferize(module, options, state)))
      return failure();
    // This drops the copies of a slice onto itself, and the buffers that a loop
    // only passes on.
    OpPassManager cleanup;
    cleanup.addPass(createCSEPass());
    cleanup.addPass(createCanonicalizerPass());
    if (failed(runPipeline(cleanup, module)))
      return failure();
    for (auto &[function, tensors] : entries)
      if (failed(passResultsAsArguments(function, tensors)))
        return failure();
    return success();
  }
};
} // namespace
