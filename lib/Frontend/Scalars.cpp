//===- Scalars.cpp - Single elements of arrays ----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scalars.h"

#include "Conversion/Utils/HostCode.h"
#include "Kernels/Group.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

static bool suitsKernels(MemRefType type) {
  return KernelOp::isArgumentType(type) && !hasNegativeStride(type);
}

/// Returns a view of one element, which has no dimensions.
static Value emitElementView(OpBuilder &builder, Location loc,
                             TypedValue<MemRefType> memref,
                             ValueRange indices) {
  if (indices.empty())
    return memref;
  SmallVector<OpFoldResult> offsets = getAsOpFoldResult(indices),
                            ones(offsets.size(), builder.getIndexAttr(1));
  MemRefType type = memref::SubViewOp::inferRankReducedResultType(
      {}, memref.getType(), offsets, ones, ones);
  return memref::SubViewOp::create(builder, loc, type, memref, offsets, ones,
                                   ones);
}

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

static bool isResult(Value memref) {
  auto argument = dyn_cast<BlockArgument>(memref);
  auto function =
      dyn_cast<func::FuncOp>(memref.getParentRegion()->getParentOp());
  return argument && function && argument.getOwner()->isEntryBlock() &&
         function.getArgAttr(argument.getArgNumber(), kResultAttrName);
}

/// Turns into a fill what `tensor.insert` and `tensor.from_elements` leave.
static void convertStore(RewriterBase &rewriter, memref::StoreOp store) {
  Value base = findBase(store.getMemref());
  bool isTemporary = base.getDefiningOp<memref::AllocOp>() != nullptr;
  if (!suitsKernels(store.getMemRefType()) || !(isTemporary || isResult(base)))
    return;
  SmallVector<Operation *> users = llvm::map_to_vector(
      findAccesses(base), [](OpOperand *use) { return use->getOwner(); });
  auto onlyWrites = llvm::IsaPred<memref::DeallocOp, memref::StoreOp>;
  // Such is the shape of a reshape that no longer reads it.
  if (isTemporary && llvm::all_of(users, onlyWrites))
    return rewriter.eraseOp(store);
  // A launch for each store would not pay in a loop, or if the host reads too.
  if (llvm::any_of(users, [&](Operation *user) {
        return !isa<linalg::LinalgOp>(user) &&
               !user->getParentOfType<linalg::LinalgOp>() &&
               (!onlyWrites(user) ||
                user->getParentOfType<LoopLikeOpInterface>());
      }))
    return;
  rewriter.setInsertionPoint(store);
  rewriter.replaceOpWithNewOp<linalg::FillOp>(
      store, store.getValue(),
      emitElementView(rewriter, store.getLoc(), store.getMemref(),
                      store.getIndices()));
}

//===----------------------------------------------------------------------===//
// Loads
//===----------------------------------------------------------------------===//

/// Makes a loaded element an input of `op`. `derived` is what the host has
/// computed from it, in order, which the body then does.
static void passAsInput(RewriterBase &rewriter, memref::LoadOp load,
                        ArrayRef<Operation *> derived, linalg::LinalgOp op) {
  rewriter.setInsertionPoint(op);
  Region body;
  body.takeBody(op->getRegion(0));
  SmallVector<Value> inputs = {emitElementView(
      rewriter, load.getLoc(), load.getMemref(), load.getIndices())};
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  // A scalar input may be one of those values.
  for (OpOperand *input : llvm::reverse(op.getDpsInputOperands())) {
    unsigned index = input->getOperandNumber();
    if (isa<MemRefType>(input->get().getType())) {
      inputs.insert(inputs.begin(), input->get());
      continue;
    }
    body.getArgument(index).replaceAllUsesWith(input->get());
    body.eraseArgument(index);
    maps.erase(maps.begin() + index);
  }
  unsigned position = inputs.size() - 1;
  maps.insert(maps.begin() + position,
              AffineMap::get(iterators.size(), 0, op.getContext()));
  Region &own = linalg::GenericOp::create(rewriter, op.getLoc(), inputs,
                                          op.getDpsInits(), maps, iterators)
                    .getRegion();
  own.takeBody(body);
  rewriter.eraseOp(op);

  IRMapping mapping;
  mapping.map(load.getResult(),
              own.insertArgument(position, load.getType(), load.getLoc()));
  rewriter.setInsertionPointToStart(&own.front());
  for (Operation *scalar : derived)
    rewriter.clone(*scalar, mapping);
  for (auto [outer, inner] : mapping.getValueMap())
    replaceAllUsesInRegionWith(outer, inner, own);
  (void)runRegionDCE(rewriter, own);
}

static bool isArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         isPure(op) && llvm::all_of(op->getResultTypes(), [](Type type) {
           return type.isIntOrIndexOrFloat();
         });
}

/// Lets kernels read an element if only they use it, or what follows from it.
static void sinkLoad(RewriterBase &rewriter, memref::LoadOp load) {
  SetVector<Operation *> derived, readers;
  SmallVector<Operation *> users(load->getUsers());
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    Operation *place = load->getBlock()->findAncestorOpInBlock(*user);
    if (place == user && isArithmetic(user)) {
      if (derived.insert(user))
        llvm::append_range(users, user->getUsers());
      continue;
    }
    auto reader = dyn_cast_if_present<linalg::LinalgOp>(place);
    if (!reader || !reader.hasPureBufferSemantics() ||
        reader.getBlock()->getNumArguments() != reader->getNumOperands() ||
        mayBeWrittenBetween(load.getMemref(), load, reader))
      return;
    readers.insert(reader);
  }
  derived = topologicalSort(derived);
  for (Operation *reader : readers) {
    // Those that come after it may use what does not dominate it.
    auto earlier = llvm::filter_to_vector(
        derived, [&](Operation *op) { return op->isBeforeInBlock(reader); });
    passAsInput(rewriter, load, earlier, cast<linalg::LinalgOp>(reader));
  }
  for (Operation *op : llvm::reverse(derived))
    rewriter.eraseOp(op);
  rewriter.eraseOp(load);
}

/// Returns the function's own ops of that kind, which no kernel will take.
template <typename OpTy>
static SmallVector<OpTy> findOnHost(func::FuncOp function) {
  SmallVector<OpTy> found;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto match = dyn_cast<OpTy>(op))
      found.push_back(match);
    return isa<linalg::LinalgOp, scf::ForallOp, gpu::LaunchOp>(op)
               ? WalkResult::skip()
               : WalkResult::advance();
  });
  return found;
}

void frontend::moveScalarsToKernels(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  // Nothing calls a function without arguments on arrays of the GPU.
  bool isEntry =
      function->hasAttr(kEntryAttrName) && function.getNumArguments() > 0;
  if (isEntry)
    for (memref::StoreOp store : findOnHost<memref::StoreOp>(function))
      convertStore(rewriter, store);
  for (memref::LoadOp load : findOnHost<memref::LoadOp>(function))
    if (suitsKernels(load.getMemRefType()))
      sinkLoad(rewriter, load);
  if (!isEntry)
    return;
  SmallVector<Operation *> left;
  llvm::append_range(left, findOnHost<memref::LoadOp>(function));
  llvm::append_range(left, findOnHost<memref::StoreOp>(function));
  if (!left.empty())
    emitRemark(
        left.front()->getLoc(),
        "this access stays on the host, so its array cannot stay on the GPU");
}
