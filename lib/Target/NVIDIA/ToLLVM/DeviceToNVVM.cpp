//===- DeviceToNVVM.cpp - A GPU module without libdevice ------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Target/NVIDIA/Passes.h"

#include "Conversion/Utils/Refusal.h"
#include "Dialect/TW/Analysis/SharedArrays.h"
#include "DynamicSharedMemory.h"
#include "Support/Chip.h"
#include "Target/Common/ExpandDeviceOps.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/DialectConversion.h"
#include "tilework/Conversion/Passes.h"
#include "tilework/Dialect/TWNV/TWNV.h"

namespace mlir::tw {
#define GEN_PASS_DEF_CONVERTDEVICETONVVMPASS
#include "tilework/Target/NVIDIA/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

namespace {
/// Replaces a function of `f32` that may be approximate with an instruction.
template <typename MathOp>
struct UseInstruction : OpRewritePattern<MathOp> {
  /// The benefit is above that of the formulas.
  UseInstruction(MLIRContext *context, StringRef name)
      : OpRewritePattern<MathOp>(context, /*benefit=*/2), name(name) {}

  LogicalResult matchAndRewrite(MathOp op,
                                PatternRewriter &rewriter) const override {
    if (!getElementTypeOrSelf(op.getType()).isF32() ||
        !bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn))
      return failure();
    return replaceElements(rewriter, op, [&](ValueRange element) -> Value {
      if (std::is_same_v<MathOp, math::Exp2Op>)
        return twnv::Exp2Op::create(rewriter, op.getLoc(), element.front());
      return twnv::ApproxOp::create(rewriter, op.getLoc(), name,
                                    element.front());
    });
  }

  StringRef name;
};
} // namespace

namespace {
/// An argument that is passed by value, which upstream's lowering forgets.
struct ByValueArgument {
  StringAttr function;
  /// Counted with each memref expanded to its fields.
  unsigned index;
  Attribute type;
};
} // namespace

static SmallVector<ByValueArgument>
findByValueArguments(gpu::GPUModuleOp module) {
  SmallVector<ByValueArgument> found;
  for (auto function : module.getOps<gpu::GPUFuncOp>()) {
    unsigned index = 0;
    for (auto [position, type] : llvm::enumerate(function.getArgumentTypes())) {
      if (Attribute byValue = function.getArgAttr(
              position, LLVM::LLVMDialect::getByValAttrName()))
        found.push_back({function.getNameAttr(), index, byValue});
      auto memref = dyn_cast<MemRefType>(type);
      index += memref ? MemRefDescriptor::getNumUnpackedValues(memref) : 1;
    }
  }
  return found;
}

static bool isOnlyForTma(Value map) {
  return llvm::all_of(map.getUsers(), [](Operation *user) {
    return isa<LLVM::SelectOp>(user)
               ? isOnlyForTma(user->getResult(0))
               : isa<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp,
                     NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp,
                     NVVM::CpAsyncBulkTensorReduceOp,
                     NVVM::CpAsyncBulkTensorPrefetchOp, NVVM::PrefetchOp>(user);
  });
}

static void restore(gpu::GPUModuleOp module, const ByValueArgument &argument) {
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(argument.function);
  function.setArgAttr(argument.index, LLVM::LLVMDialect::getByValAttrName(),
                      argument.type);
  // TMA needs a descriptor in the kernel's parameters, not a thread's own copy.
  if (function->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName()) &&
      isOnlyForTma(function.getArgument(argument.index)))
    function.setArgAttr(argument.index,
                        NVVM::NVVMDialect::getGridConstantAttrName(),
                        UnitAttr::get(module.getContext()));
}

/// Returns true if the op itself reads or writes an array of the kernel's.
static bool accessesGlobalMemory(Operation *op) {
  if (isa<NVVM::CpAsyncOp, NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp,
          NVVM::CpAsyncBulkTensorReduceOp,
          NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp>(op))
    return true;
  return op->getNumRegions() == 0 && !isMemoryEffectFree(op) &&
         llvm::any_of(op->getOperands(), [](Value operand) {
           auto type = dyn_cast<MemRefType>(operand.getType());
           return type && !operand.getDefiningOp<memref::AllocaOp>() &&
                  !isInSharedMemory(type);
         });
}

/// Checks that a kernel which may start early waits, on all threads, before it
/// touches what the previous kernel may still be writing.
static LogicalResult checkEarlyStart(gpu::GPUFuncOp kernel) {
  if (!kernel->hasAttr(TWDialect::StartsEarlyAttrHelper::getNameStr()))
    return success();
  for (Operation &top : kernel.front()) {
    if (auto control = dyn_cast<NVVM::GriddepcontrolOp>(top);
        control && control.getKind() == NVVM::GridDepActionKind::wait)
      return success();
    WalkResult result = top.walk([](Operation *op) -> WalkResult {
      if (accessesGlobalMemory(op))
        return op->emitOpError(
            "accesses memory before its kernel, which starts "
            "early, has waited for the previous one");
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      return failure();
  }
  return kernel.emitOpError("starts early, but does not wait for the previous "
                            "kernel in its first block");
}

namespace {
struct ConvertDeviceToNVVMPass
    : tw::impl::ConvertDeviceToNVVMPassBase<ConvertDeviceToNVVMPass> {
  using Base::Base;

  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    FailureOr<Chip> target = findChip(chip, module.getLoc(), Vendor::NVIDIA);
    for (auto kernel : module.getOps<gpu::GPUFuncOp>())
      if (failed(checkEarlyStart(kernel)))
        return signalPassFailure();
    SmallVector<ByValueArgument> byValue = findByValueArguments(module);
    RewritePatternSet patterns(&getContext());
    patterns.add<UseInstruction<math::CosOp>>(&getContext(), "cos")
        .add<UseInstruction<math::Exp2Op>>(&getContext(), "ex2")
        .add<UseInstruction<math::Log2Op>>(&getContext(), "lg2")
        .add<UseInstruction<math::RsqrtOp>>(&getContext(), "rsqrt")
        .add<UseInstruction<math::SinOp>>(&getContext(), "sin")
        .add<UseInstruction<math::TanhOp>>(&getContext(), "tanh");
    if (failed(target) ||
        failed(expandDeviceOps(module, std::move(patterns))) ||
        failed(convert(module)))
      return signalPassFailure();
    for (const ByValueArgument &argument : byValue)
      restore(module, argument);
    // Upstream makes it internal, and LLVM then a static array of one byte.
    for (auto global : module.getOps<LLVM::GlobalOp>())
      if (isDynamicSharedMemory(global))
        global.setLinkage(LLVM::Linkage::External);
    Attribute attr = NVVM::NVVMTargetAttr::get(
        &getContext(), /*optLevel=*/3, "nvptx64-nvidia-cuda",
        target->getArchitecture(), "+ptx" + std::to_string(target->ptxVersion));
    module.setTargetsAttr(ArrayAttr::get(&getContext(), attr));
  }

  LogicalResult convert(gpu::GPUModuleOp module) {
    LLVMTypeConverter converter(&getContext());
    configureGpuToNVVMTypeConverter(converter);
    RewritePatternSet patterns(&getContext());
    // The lowest benefit, so that its calls of libdevice are never chosen.
    populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/0);

    ConversionTarget target(getContext());
    target.addLegalDialect<LLVM::LLVMDialect, NVVM::NVVMDialect,
                           twnv::TWNVDialect>();
    target.addLegalOp<gpu::GPUModuleOp, AuditOp, ExpectOp, MarkOp>();
    configureUpstreamToLLVM(converter, patterns, target);
    return convertToLLVMOrRefuse(module, target, std::move(patterns),
                                 "on NVIDIA GPUs");
  }
};
} // namespace
