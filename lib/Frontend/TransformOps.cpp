//===- TransformOps.cpp - Ops of the transform dialect --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Frontend/TransformOps.h"

#include "Conversion/Utils/HostCode.h"
#include "Dialect/TW/IR/PartialScheduler.h"
#include "Kernels/Kernels.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/DebugStringHelper.h"
#include "tilework/Dialect/TW/Transforms/Passes.h"
#include "tilework/Frontend/Passes.h"

#define GET_OP_CLASSES
#include "tilework/Frontend/TransformOps.cpp.inc"

namespace mlir::tw {
#define GEN_PASS_DEF_ERASETRANSFORMSPASS
#include "tilework/Frontend/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;
using namespace mlir::tw::frontend;

//===----------------------------------------------------------------------===//
// ToKernelOp
//===----------------------------------------------------------------------===//

/// Returns the group that `tw-form-kernels` would put the op in.
static std::optional<Group> findGroupOf(linalg::LinalgOp op) {
  for (Operation *last = &op->getBlock()->back(); last != op;
       last = last->getPrevNode()) {
    auto structured = dyn_cast<linalg::LinalgOp>(last);
    std::optional<Group> group =
        structured ? Group::endingWith(structured) : std::nullopt;
    if (!group)
      continue;
    last = group->getMembers().front().op;
    if (!op->isBeforeInBlock(last))
      return group;
  }
  return Group::endingWith(op);
}

/// Spells all keys, so that the cost model chooses none.
static std::string spellKeys(SchedulerAttr scheduler) {
  PartialScheduler keys;
  keys.dispatch = scheduler.getDispatch();
  keys.order = scheduler.getOrder();
  keys.split = scheduler.getSplit();
  keys.reduction = scheduler.getReduction();
  keys.cluster = scheduler.getCluster();
  keys.swap = scheduler.getSwap();
  keys.pair = scheduler.getPair();
  return keys.str();
}

/// Returns why the op cannot be converted under these options, or "".
static std::string findObstacle(Operation *op,
                                const std::optional<Group> &group,
                                const KernelOptions &options) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  auto loop = dyn_cast<scf::ForallOp>(op);
  if (isa<linalg::SoftmaxOp>(op))
    return "a softmax is several ops; run tw-fuse-linalg first, and match one "
           "of its reductions";
  if (!structured && !loop)
    return "it is neither a linalg op nor an scf.forall";
  if (!isHostCode(op))
    return "it is in GPU code already";
  if (op->getNumResults() > 0)
    return "it has tensors; run tw-bufferize first";
  if (group && !group->getMembers(Member::Contraction).empty())
    return "";
  if (SchedulerAttr scheduler = options.scheduler;
      scheduler &&
      (scheduler.isSplit() || scheduler.getWorkerShape().size() > 1))
    return "only a contraction on the tensor cores takes a split or a cluster";
  if (group)
    return "";
  if (!options.tile.empty())
    return "its kernel has a thread for each iteration, and takes no tile";
  return loop ? findLoopObstacle(loop) : findPlainObstacle(structured);
}

DiagnosedSilenceableFailure
transform::ToKernelOp::apply(TransformRewriter &rewriter,
                             TransformResults &results, TransformState &state) {
  FailureOr<Chip> chip = findChip(getChip(), getLoc(), Vendor::NVIDIA);
  if (failed(chip))
    return DiagnosedSilenceableFailure::definiteFailure();
  KernelOptions options;
  options.chip = *chip;
  options.ctas = static_cast<int64_t>(getCtas());
  options.tile.assign(getTile().begin(), getTile().end());
  options.scheduler = getSchedulerAttr();
  if (options.scheduler)
    options.gemmScheduler = spellKeys(options.scheduler);

  if (state.getPayloadOps(getTarget()).empty())
    mlir::emitWarning(getLoc(), "this makes no kernel, as its handle has no "
                                "op; tw-fuse-linalg turns named ops into "
                                "linalg.generic");
  Kernels kernels;
  DenseSet<Operation *> fused;
  for (Operation *op : llvm::to_vector(state.getPayloadOps(getTarget()))) {
    if (fused.contains(op))
      continue;
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    std::optional<Group> group =
        structured ? findGroupOf(structured) : std::nullopt;
    if (std::string obstacle = findObstacle(op, group, options);
        !obstacle.empty()) {
      DiagnosedSilenceableFailure refusal =
          emitSilenceableError() << "cannot make a kernel: " << obstacle;
      refusal.attachNote(op->getLoc()) << "this is the op";
      return refusal;
    }
    if (!group) {
      op->walk([&](Operation *inner) { fused.insert(inner); });
      kernels.push_back(
          structured ? convertToPlainKernel(rewriter, structured, options)
                     : convertLoop(rewriter, cast<scf::ForallOp>(op), options));
      continue;
    }
    for (const Member &member : group->getMembers())
      fused.insert(member.op);
    FailureOr<Kernels> formed = convertGroup(rewriter, *group, options);
    if (failed(formed))
      return DiagnosedSilenceableFailure::definiteFailure();
    kernels.append(*formed);
  }
  results.set(cast<OpResult>(getKernels()), kernels);
  return DiagnosedSilenceableFailure::success();
}

//===----------------------------------------------------------------------===//
// SetSchedulerOp
//===----------------------------------------------------------------------===//

DiagnosedSilenceableFailure
transform::SetSchedulerOp::apply(TransformRewriter &, TransformResults &,
                                 TransformState &state) {
  for (Operation *op : state.getPayloadOps(getTarget())) {
    auto kernel = dyn_cast<KernelOp>(op);
    if (!kernel) {
      DiagnosedSilenceableFailure refusal =
          emitSilenceableError() << "needs a tw.kernel, but the handle has a '"
                                 << op->getName() << "'";
      refusal.attachNote(op->getLoc()) << "this is the op";
      return refusal;
    }
    SetSchedulerPassOptions options;
    options.scheduler = debugString(getScheduler());
    options.kernel = kernel.getName();
    PassManager pm(getContext());
    pm.addPass(createSetSchedulerPass(options));
    if (failed(pm.run(kernel->getParentOp())))
      return DiagnosedSilenceableFailure::definiteFailure();
  }
  return DiagnosedSilenceableFailure::success();
}

void transform::SetSchedulerOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  onlyReadsHandle(getTargetMutable(), effects);
  modifiesPayload(effects);
}

//===----------------------------------------------------------------------===//
// The extension
//===----------------------------------------------------------------------===//

namespace {
struct TWTransformExtension
    : transform::TransformDialectExtension<TWTransformExtension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TWTransformExtension)
  using Base::Base;

  void init() {
    declareDependentDialect<TWDialect>();
    declareGeneratedDialect<arith::ArithDialect>();
    declareGeneratedDialect<func::FuncDialect>();
    declareGeneratedDialect<gpu::GPUDialect>();
    declareGeneratedDialect<memref::MemRefDialect>();
    declareGeneratedDialect<scf::SCFDialect>();
    registerTransformOps<
#define GET_OP_LIST
#include "tilework/Frontend/TransformOps.cpp.inc"
        >();
  }
};

struct EraseTransformsPass
    : tw::impl::EraseTransformsPassBase<EraseTransformsPass> {
  void runOnOperation() override {
    if (!getOperation()
             .walk([](KernelOp) { return WalkResult::interrupt(); })
             .wasInterrupted())
      getOperation().walk([](transform::ToKernelOp op) {
        emitWarning(op.getLoc(), "this is removed, and has made no kernel; "
                                 "transform-interpreter must run it first");
      });
    getOperation().walk([&](ModuleOp module) {
      bool hadScripts = static_cast<bool>(module->removeAttr(
          transform::TransformDialect::kWithNamedSequenceAttrName));
      for (Operation &op : llvm::make_early_inc_range(*module.getBody()))
        if (isa_and_present<transform::TransformDialect>(op.getDialect()))
          op.erase();
      if (hadScripts && module != getOperation() && module.getBody()->empty())
        module.erase();
    });
  }
};
} // namespace

void tw::registerTransformDialectExtension(DialectRegistry &registry) {
  registry.addExtensions<TWTransformExtension>();
}
