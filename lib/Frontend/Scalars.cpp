//===- Scalars.cpp - Single elements of arrays ----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scalars.h"

#include "Conversion/Utils/HostCode.h"
#include "Dialect/TW/Analysis/Sources.h"
#include "Kernels/Group.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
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

/// Returns the op itself, or the one in whose body it is, or null.
static linalg::LinalgOp findLinalgOp(Operation *op) {
  auto own = dyn_cast<linalg::LinalgOp>(op);
  return own ? own : op->getParentOfType<linalg::LinalgOp>();
}

/// Returns a view of one element. Its type has no dimensions and a dynamic
/// offset, so that one kernel serves all elements.
static Value emitElementView(OpBuilder &builder, Location loc,
                             TypedValue<MemRefType> memref,
                             ValueRange indices) {
  if (indices.empty())
    return memref;
  SmallVector<OpFoldResult> offsets = getAsOpFoldResult(indices),
                            ones(offsets.size(), builder.getIndexAttr(1));
  MemRefType type = memref::SubViewOp::inferRankReducedResultType(
      {}, memref.getType(), offsets, ones, ones);
  auto anywhere = builder.getAttr<StridedLayoutAttr>(ShapedType::kDynamic,
                                                     ArrayRef<int64_t>());
  return builder.createOrFold<memref::CastOp>(
      loc, MemRefType::get({}, type.getElementType(), anywhere),
      memref::SubViewOp::create(builder, loc, type, memref, offsets, ones,
                                ones));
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

static bool onlyOverwrites(OpOperand *use) {
  auto store = dyn_cast<memref::StoreOp>(use->getOwner());
  return store ? use == &store.getMemrefMutable()
               : isa<memref::DeallocOp>(use->getOwner());
}

/// Turns into a fill what `tensor.insert` and `tensor.from_elements` leave.
static void convertStore(RewriterBase &rewriter, memref::StoreOp store) {
  Value base = findViewedArray(store.getMemref());
  bool isTemporary = base.getDefiningOp<memref::AllocOp>() != nullptr;
  if (!suitsKernels(store.getMemRefType()) || !(isTemporary || isResult(base)))
    return;
  SmallVector<OpOperand *> uses = findAccesses(base);
  // Such is the shape of a reshape that no longer reads it.
  if (isTemporary && llvm::all_of(uses, onlyOverwrites))
    return rewriter.eraseOp(store);
  // A launch for each store pays only outside loops, and if a kernel or the
  // caller needs the array.
  bool isNeeded = !isTemporary;
  for (OpOperand *use : uses) {
    Operation *user = use->getOwner();
    if (findLinalgOp(user))
      isNeeded = true;
    else if (!(onlyOverwrites(use) || isa<memref::LoadOp>(user)) ||
             user->getParentOfType<LoopLikeOpInterface>())
      return;
  }
  if (!isNeeded)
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

/// Makes an array of one element the last input of `op`, whose body then
/// captures its scalar inputs. Returns the body's argument for the element.
static BlockArgument addInput(RewriterBase &rewriter, linalg::LinalgOp op,
                              Value element) {
  SmallVector<Value> inputs = {element};
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  Region &body = op->getRegion(0);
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
  return own.insertArgument(position, getElementTypeOrSelf(element),
                            element.getLoc());
}

/// Returns the body's own copy of a value that the host computes from a load,
/// and any other value as it is.
static Value recompute(OpBuilder &builder, Value value,
                       const SetVector<Operation *> &derived,
                       IRMapping &mapping) {
  Operation *op = value.getDefiningOp();
  if (derived.contains(op) && !mapping.contains(value)) {
    for (Value operand : op->getOperands())
      recompute(builder, operand, derived, mapping);
    builder.clone(*op, mapping);
  }
  return mapping.lookupOrDefault(value);
}

static bool isArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, complex::ComplexDialect,
                         math::MathDialect>(op->getDialect()) &&
         isPure(op) &&
         llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
}

/// Lets kernels read an element if only they use it, or what follows from it.
/// If it may change before they do, that takes a copy.
static void sinkLoad(RewriterBase &rewriter, memref::LoadOp load,
                     bool mayCopy) {
  SetVector<Operation *> derived, readers;
  bool mayChange = false;
  SmallVector<Operation *> users(load->getUsers());
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    linalg::LinalgOp reader = findLinalgOp(user);
    if (!reader && isArithmetic(user)) {
      if (derived.insert(user))
        llvm::append_range(users, user->getUsers());
      continue;
    }
    if (!reader || !reader.hasPureBufferSemantics() ||
        reader.getBlock()->getNumArguments() != reader->getNumOperands())
      return;
    readers.insert(reader);
    Operation *place = load->getBlock()->findAncestorOpInBlock(*reader);
    mayChange |= !place || mayBeWrittenBetween(load.getMemref(), load, place);
  }
  if (mayChange && !mayCopy)
    return;

  Location loc = load.getLoc();
  rewriter.setInsertionPoint(load);
  Value element =
      emitElementView(rewriter, loc, load.getMemref(), load.getIndices());
  if (mayChange) {
    Value copy = memref::AllocOp::create(rewriter, loc,
                                         MemRefType::get({}, load.getType()));
    linalg::makeMemRefCopyOp(rewriter, loc, std::exchange(element, copy), copy);
  }
  for (Operation *reader : readers) {
    rewriter.setInsertionPoint(reader);
    BlockArgument argument =
        addInput(rewriter, cast<linalg::LinalgOp>(reader), element);
    IRMapping mapping;
    mapping.map(load.getResult(), argument);
    SetVector<Value> captures;
    Region &body = *argument.getParentRegion();
    getUsedValuesDefinedAbove(body, captures);
    rewriter.setInsertionPointToStart(argument.getOwner());
    for (Value outer : captures)
      if (Value inner = recompute(rewriter, outer, derived, mapping);
          inner != outer)
        replaceAllUsesInRegionWith(outer, inner, body);
  }
  derived.insert(load);
  for (Operation *op : derived)
    op->dropAllReferences();
  for (Operation *op : derived)
    rewriter.eraseOp(op);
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
      sinkLoad(rewriter, load, /*mayCopy=*/isEntry);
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
