//===- Bufferize.cpp - Tensors as memrefs ---------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Frontend/Passes.h"

#include "Conversion/Utils/HostCode.h"
#include "HiddenDeviceCode.h"
#include "Kernels/Views.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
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

/// Returns true if `tensor` is `carried`, with some parts replaced.
static bool isUpdateOf(Value tensor, Value carried) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_present<tensor::InsertOp, tensor::InsertSliceOp>(op))
    return isUpdateOf(cast<DestinationStyleOpInterface>(op).getDpsInits()[0],
                      carried);
  if (auto loop = dyn_cast_if_present<scf::ForOp>(op))
    return isUpdateOf(loop.getTiedLoopInit(cast<OpResult>(tensor))->get(),
                      carried);
  return tensor == carried;
}

/// Returns the argument of a loop's body in which a yielded value comes back,
/// or null.
static Value findCarried(OpOperand &yielded) {
  Operation *parent = yielded.getOwner()->getParentOp();
  unsigned index = yielded.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(parent))
    return loop.getRegionIterArg(index);
  if (auto loop = dyn_cast<scf::WhileOp>(parent))
    for (auto [passed, argument] : llvm::zip_equal(
             loop.getConditionOp().getArgs(), loop.getAfterArguments()))
      if (passed == loop.getBeforeArguments()[index])
        return argument;
  return nullptr;
}

/// Makes a loop carry each tensor of a static shape in one buffer, so that no
/// allocation leaves an iteration.
static void yieldInPlace(scf::YieldOp yield) {
  OpBuilder builder(yield);
  for (OpOperand &yielded : yield->getOpOperands()) {
    Value carried = findCarried(yielded), source = yielded.get();
    auto type = dyn_cast<RankedTensorType>(source.getType());
    if (!carried || !type || !type.hasStaticShape() ||
        isUpdateOf(source, carried))
      continue;
    // Tensors that change places are read before any is overwritten.
    if (llvm::is_contained(yield->getBlock()->getArguments(), source)) {
      auto atStart = OpBuilder::atBlockBegin(yield->getBlock());
      source = bufferization::AllocTensorOp::create(atStart, yield.getLoc(),
                                                    type, ValueRange(), source);
    }
    // Upstream's helper would fold this to its source.
    SmallVector<OpFoldResult> zeros(type.getRank(), builder.getIndexAttr(0)),
        ones(type.getRank(), builder.getIndexAttr(1));
    yielded.set(tensor::InsertSliceOp::create(
        builder, yield.getLoc(), source, carried, zeros,
        getAsIndexOpFoldResult(builder.getContext(), type.getShape()), ones));
  }
}

/// Upstream's analysis sees neither that a store reads its tensor, nor that it
/// overwrites what a load has returned. So each gets a copy of its own.
static void isolateGlobalAccess(Operation *op) {
  OpBuilder builder(op);
  auto copy = [&](Value tensor) {
    return bufferization::AllocTensorOp::create(
        builder, op->getLoc(), cast<RankedTensorType>(tensor.getType()),
        ValueRange(), tensor);
  };
  if (isa<ml_program::GlobalStoreOp>(op) &&
      isa<RankedTensorType>(op->getOperand(0).getType())) {
    op->setOperand(0, copy(op->getOperand(0)));
  } else if (isa<ml_program::GlobalLoadOp>(op) &&
             isa<RankedTensorType>(op->getResult(0).getType())) {
    builder.setInsertionPointAfter(op);
    bufferization::AllocTensorOp own = copy(op->getResult(0));
    op->getResult(0).replaceAllUsesExcept(own, own);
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
    SmallVector<OpFoldResult> sizes = alloc.getMixedSizes();
    for (Value size :
         getValueOrCreateConstantIndexOp(opBuilder, alloc.getLoc(), sizes))
      needed = needed * builder.wrap(size);
    for (Int size : emitSizes(builder, result))
      given = given * size;
    requireEqual(given, needed, "the number of elements of " + name);
    result = emitPackedView(builder, result, alloc.getType(), sizes);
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
    NamedAttrList attrs;
    attrs.set(kResultAttrName, UnitAttr::get(function.getContext()));
    if (Attribute isUnsigned = function.getResultAttr(index, kUnsignedAttrName))
      attrs.set(kUnsignedAttrName, isUnsigned);
    if (failed(function.insertArgument(
            function.getNumArguments(), function.getResultTypes()[index],
            attrs.getDictionary(function.getContext()), function.getLoc())))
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
    module.walk(isolateGlobalAccess);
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
