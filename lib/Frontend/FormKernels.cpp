//===- FormKernels.cpp - Host code as launches ----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Frontend/Passes.h"

#include "Conversion/Utils/HostCode.h"
#include "Kernels/Kernels.h"
#include "Normalize.h"
#include "Scalars.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"

namespace mlir::tw {
#define GEN_PASS_DEF_FORMKERNELSPASS
#include "tilework/Frontend/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

static bool usesTensorCores(scf::ForallOp loop) {
  return loop
      .walk([](linalg::LinalgOp op) {
        std::optional<Member> member = Member::match(op);
        return WalkResult(
            failure(member && member->kind == Member::Contraction));
      })
      .wasInterrupted();
}

/// The host has no lowering for this op, and runs a loop on one thread.
static void dropAtomicity(RewriterBase &rewriter,
                          memref::GenericAtomicRMWOp op) {
  rewriter.setInsertionPoint(op);
  Operation *yield = op.getBody()->getTerminator();
  Value old = memref::LoadOp::create(rewriter, op.getLoc(), op.getMemref(),
                                     op.getIndices());
  rewriter.inlineBlockBefore(op.getBody(), op, old);
  memref::StoreOp::create(rewriter, op.getLoc(), yield->getOperand(0),
                          op.getMemref(), op.getIndices());
  rewriter.eraseOp(yield);
  // As in upstream's lowering, the result is the value that was replaced.
  rewriter.replaceOp(op, old);
}

static bool areEqual(KernelOp lhs, KernelOp rhs) {
  return lhs.getFunctionType() == rhs.getFunctionType() &&
         lhs.getThreads() == rhs.getThreads() &&
         OperationEquivalence::isRegionEquivalentTo(
             &lhs.getBodyRegion(), &rhs.getBodyRegion(),
             OperationEquivalence::IgnoreLocations);
}

namespace {
class KernelFormer {
public:
  KernelFormer(MLIRContext *context, const KernelOptions &options)
      : rewriter(context), options(options) {}

  /// Converts from the end, so that each op finds its producers.
  LogicalResult convertBlock(Block &block);
  /// A model's layers are alike, and each kernel takes time to compile.
  void mergeEqualKernels(ModuleOp module);

private:
  LogicalResult convert(linalg::LinalgOp op);
  LogicalResult convert(scf::ForallOp loop);
  LogicalResult convertRegions(Operation *op);

  IRRewriter rewriter;
  const KernelOptions &options;
  Kernels kernels;
  /// The ops that have gone into the kernel of a later one.
  DenseSet<Operation *> fused;
};
} // namespace

LogicalResult KernelFormer::convert(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics()) {
    emitRemark(op.getLoc(), "this op is left as it is: it has tensors; run "
                            "tw-bufferize first");
    return success();
  }
  if (std::optional<Group> group = Group::endingWith(op)) {
    for (const Member &member : group->getMembers().drop_back())
      fused.insert(member.op);
    FailureOr<Kernels> formed = convertGroup(rewriter, *group, options);
    if (succeeded(formed))
      kernels.append(*formed);
    return formed;
  }
  std::string obstacle = findPlainObstacle(op);
  if (obstacle.empty()) {
    kernels.push_back(convertToPlainKernel(rewriter, op, options));
    return success();
  }
  emitRemark(op.getLoc()) << "this op stays on the host: " << obstacle;
  rewriter.setInsertionPoint(op);
  if (failed(linalg::linalgOpToLoops(rewriter, op)))
    return op.emitOpError("cannot be lowered to loops");
  rewriter.eraseOp(op);
  return success();
}

LogicalResult KernelFormer::convert(scf::ForallOp loop) {
  std::string obstacle = usesTensorCores(loop)
                             ? "each contraction in it is a launch of its own"
                             : findLoopObstacle(loop);
  if (obstacle.empty()) {
    kernels.push_back(convertLoop(rewriter, loop, options));
    return success();
  }
  emitRemark(loop.getLoc()) << "this loop stays on the host: " << obstacle;
  if (!loop.getOutputs().empty())
    return success();
  if (failed(convertRegions(loop)))
    return failure();
  loop.walk(
      [&](memref::GenericAtomicRMWOp op) { dropAtomicity(rewriter, op); });
  rewriter.setInsertionPoint(loop);
  return scf::forallToForLoop(rewriter, loop);
}

LogicalResult KernelFormer::convertRegions(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (failed(convertBlock(block)))
        return failure();
  return success();
}

LogicalResult KernelFormer::convertBlock(Block &block) {
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(llvm::reverse(block)))) {
    if (fused.erase(op) || isa<KernelOp, gpu::GPUModuleOp, gpu::LaunchOp>(op))
      continue;
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    auto loop = dyn_cast<scf::ForallOp>(op);
    if (failed(structured ? convert(structured)
               : loop     ? convert(loop)
                          : convertRegions(op)))
      return failure();
  }
  return success();
}

void KernelFormer::mergeEqualKernels(ModuleOp module) {
  SymbolTableCollection symbols;
  SymbolUserMap users(symbols, module);
  Kernels distinct;
  for (KernelOp kernel : kernels) {
    KernelOp *equal = llvm::find_if(distinct, [&](KernelOp other) {
      return other->getBlock() == kernel->getBlock() && areEqual(other, kernel);
    });
    if (equal == distinct.end()) {
      distinct.push_back(kernel);
      continue;
    }
    users.replaceAllUsesWith(kernel, equal->getNameAttr());
    rewriter.eraseOp(kernel);
  }
}

namespace {
struct FormKernelsPass : tw::impl::FormKernelsPassBase<FormKernelsPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    Location loc = UnknownLoc::get(context);
    FailureOr<Chip> target = findChip(chip, loc, Vendor::NVIDIA);
    if (failed(target))
      return failure();
    chosen.chip = *target;
    chosen.ctas = ctas;
    chosen.gemmScheduler = scheduler;
    if (!rows.empty())
      chosen.typicalRows.assign(rows.begin(), rows.end());
    llvm::sort(chosen.typicalRows);
    if (chosen.typicalRows.front() < 1)
      return emitError(loc) << "rows has " << chosen.typicalRows.front()
                            << ", but each must be positive";
    return success();
  }

  void runOnOperation() override {
    normalizeForKernels(getOperation());
    getOperation().walk(moveScalarsToKernels);
    KernelFormer former(&getContext(), chosen);
    if (failed(former.convertBlock(*getOperation().getBody())))
      return signalPassFailure();
    former.mergeEqualKernels(getOperation());
  }

  KernelOptions chosen;
};
} // namespace
