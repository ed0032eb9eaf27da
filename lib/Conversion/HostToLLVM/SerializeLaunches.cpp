//===- SerializeLaunches.cpp - Launches as loops --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Conversion/Passes.h"

#include "Conversion/Utils/CallBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "tilework/Dialect/TW/IR/TW.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
#define GEN_PASS_DEF_SERIALIZELAUNCHESPASS
#include "tilework/Conversion/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

static LogicalResult reject(Operation *op) {
  return op->emitOpError(
      "cannot run one thread after another; use tilework-run");
}

static LogicalResult replacePrint(RewriterBase &rewriter, gpu::PrintfOp op) {
  Location loc = op.getLoc();
  SmallVector<Value> arguments = {
      CallBuilder(rewriter, loc).string(op.getFormat())};
  // C widens what it passes to a variadic function.
  for (Value value : op.getArgs()) {
    if (value.getType().isIndex())
      value = arith::IndexCastOp::create(rewriter, loc, rewriter.getI64Type(),
                                         value);
    else if (isa<FloatType>(value.getType()))
      value = rewriter.createOrFold<arith::ExtFOp>(loc, rewriter.getF64Type(),
                                                   value);
    else if (value.getType().getIntOrFloatBitWidth() < 32)
      value =
          arith::ExtUIOp::create(rewriter, loc, rewriter.getI32Type(), value);
    arguments.push_back(value);
  }
  auto module = op->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>("printf");
  if (!function) {
    OpBuilder::InsertionGuard guard(rewriter);
    rewriter.setInsertionPointToStart(module.getBody());
    function = LLVM::LLVMFuncOp::create(
        rewriter, loc, "printf",
        LLVM::LLVMFunctionType::get(rewriter.getI32Type(),
                                    arguments[0].getType(), /*isVarArg=*/true));
  }
  LLVM::CallOp::create(rewriter, loc, function, arguments);
  rewriter.eraseOp(op);
  return success();
}

/// Replaces a GPU op of a copied kernel. `extents` and `indices` hold those of
/// the grid and then of a CTA, each from z to x.
static LogicalResult serializeOp(RewriterBase &rewriter, Operation *op,
                                 gpu::LaunchFuncOp launch, ValueRange extents,
                                 ValueRange indices) {
  rewriter.setInsertionPoint(op);
  auto become = [&](ValueRange values, gpu::Dimension dim) {
    rewriter.replaceOp(op, values[2 - static_cast<unsigned>(dim)]);
    return success();
  };
  auto isOne = [](Value extent) {
    return !extent || matchPattern(extent, m_One());
  };
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case(
          [&](gpu::BlockIdOp id) { return become(indices, id.getDimension()); })
      .Case(
          [&](gpu::GridDimOp id) { return become(extents, id.getDimension()); })
      .Case([&](gpu::ThreadIdOp id) {
        return become(indices.drop_front(3), id.getDimension());
      })
      .Case([&](gpu::BlockDimOp id) {
        return become(extents.drop_front(3), id.getDimension());
      })
      .Case([&](gpu::PrintfOp print) { return replacePrint(rewriter, print); })
      .Case([&](gpu::ReturnOp) {
        rewriter.replaceOpWithNewOp<scf::YieldOp>(op);
        return success();
      })
      .Case([&](gpu::BarrierOp) {
        if (!llvm::all_of(extents.drop_front(3), isOne))
          return reject(op);
        rewriter.eraseOp(op);
        return success();
      })
      .Case([&](ClusterCancelOp) {
        rewriter.replaceOpWithNewOp<arith::ConstantIntOp>(op, -1, 32);
        return success();
      })
      .Case([&](memref::AtomicRMWOp) {
        // The CTAs of a cluster pass tickets on by spinning.
        return isOne(launch.getClusterSizeX()) &&
                       isOne(launch.getClusterSizeY())
                   ? success()
                   : reject(op);
      })
      .Default([&](Operation *) {
        if (isPure(op) && op->use_empty() &&
            !op->hasTrait<OpTrait::IsTerminator>())
          rewriter.eraseOp(op);
        else if (isa_and_present<gpu::GPUDialect, TWDialect>(op->getDialect()))
          return reject(op);
        return success();
      });
}

static LogicalResult serialize(RewriterBase &rewriter,
                               gpu::LaunchFuncOp launch) {
  auto kernel = SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(
      launch, launch.getKernel());
  if (!kernel || launch.getAsyncToken() ||
      !launch.getGridSizeX().getType().isIndex())
    return reject(launch);

  Location loc = launch.getLoc();
  rewriter.setInsertionPoint(launch);
  IRMapping mapping;
  mapping.map(kernel.getArguments(), launch.getKernelOperands());
  for (BlockArgument attribution :
       kernel.getArguments().drop_front(launch.getNumKernelOperands())) {
    MemRefType type =
        MemRefType::Builder(cast<MemRefType>(attribution.getType()))
            .setMemorySpace({});
    mapping.map(attribution,
                memref::AllocaOp::create(rewriter, loc, type).getResult());
  }

  SmallVector<Value> extents = {launch.getGridSizeZ(),  launch.getGridSizeY(),
                                launch.getGridSizeX(),  launch.getBlockSizeZ(),
                                launch.getBlockSizeY(), launch.getBlockSizeX()};
  SmallVector<Value> zeros(extents.size(),
                           arith::ConstantIndexOp::create(rewriter, loc, 0));
  SmallVector<Value> ones(extents.size(),
                          arith::ConstantIndexOp::create(rewriter, loc, 1));
  scf::ExecuteRegionOp body;
  SmallVector<Value> indices;
  scf::buildLoopNest(rewriter, loc, zeros, extents, ones,
                     [&](OpBuilder &builder, Location, ValueRange ivs) {
                       body = scf::ExecuteRegionOp::create(builder, loc,
                                                           TypeRange());
                       indices = ivs;
                     });
  kernel.getBody().cloneInto(&body.getRegion(), mapping);

  WalkResult result = body.getRegion().walk([&](Operation *op) {
    return WalkResult(serializeOp(rewriter, op, launch, extents, indices));
  });
  rewriter.eraseOp(launch);
  return failure(result.wasInterrupted());
}

namespace {
struct SerializeLaunchesPass
    : tw::impl::SerializeLaunchesPassBase<SerializeLaunchesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    IRRewriter rewriter(&getContext());
    SmallVector<gpu::LaunchFuncOp> launches;
    module.walk([&](gpu::LaunchFuncOp launch) { launches.push_back(launch); });
    module.walk([&](gpu::HostRegisterOp op) { rewriter.eraseOp(op); });
    for (KernelOp kernel : module.getOps<KernelOp>()) {
      kernel.emitOpError(
          "needs Tilework's runtime; use tilework-run, or a plain gpu.func");
      signalPassFailure();
    }
    for (gpu::LaunchFuncOp launch : launches)
      if (failed(serialize(rewriter, launch)))
        return signalPassFailure();
    for (auto device :
         llvm::make_early_inc_range(module.getOps<gpu::GPUModuleOp>()))
      rewriter.eraseOp(device);
    module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
  }
};
} // namespace
