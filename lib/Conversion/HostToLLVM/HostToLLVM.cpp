//===- HostToLLVM.cpp - Host code as calls of the runtime -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The functions called here are declared in tilework/ABI/Runtime.h.

#include "tilework/Conversion/Passes.h"

#include "Conversion/Utils/CallBuilder.h"
#include "Conversion/Utils/HostCode.h"
#include "Conversion/Utils/Refusal.h"
#include "Conversion/Utils/RoundedDivision.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tilework/Dialect/TW/IR/TW.h"

namespace mlir::tw {
#define GEN_PASS_DEF_CONVERTHOSTTOLLVMPASS
#include "tilework/Conversion/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;

static void replaceWithCheck(ConversionPatternRewriter &rewriter, Operation *op,
                             Value condition, StringRef message,
                             ValueRange values) {
  CallBuilder calls(rewriter, op->getLoc());
  Value holds = LLVM::ZExtOp::create(rewriter, op->getLoc(),
                                     rewriter.getI32Type(), condition);
  Value text = calls.string(calls.describeLocation() + ": " + message.str());
  Value shown = calls.spill(values);
  calls.call("twrtRequire", {holds, text, shown,
                             calls.i32(static_cast<int64_t>(values.size()))});
  rewriter.eraseOp(op);
}

/// Returns the size of an element in memory, without needing a data layout.
static Value emitSizeOf(OpBuilder &builder, Location loc, Type element) {
  Type pointer = builder.getType<LLVM::LLVMPointerType>();
  Value second = LLVM::GEPOp::create(
      builder, loc, pointer, element,
      LLVM::ZeroOp::create(builder, loc, pointer), ArrayRef<LLVM::GEPArg>{1});
  return LLVM::PtrToIntOp::create(builder, loc, builder.getI64Type(), second);
}

/// Returns the device's pointer to the first element of a memref.
static Value emitBind(OpBuilder &builder, Location loc,
                      const LLVMTypeConverter &converter, MemRefType type,
                      MemRefDescriptor memref) {
  CallBuilder calls(builder, loc);
  SmallVector<Value> sizesAndStrides;
  for (int64_t dim : llvm::seq(type.getRank()))
    sizesAndStrides.append(
        {memref.size(builder, loc, dim), memref.stride(builder, loc, dim)});
  Value first = memref.bufferPtr(builder, loc, converter, type);
  return calls.call(
      "twrtBind",
      {first,
       emitSizeOf(builder, loc, converter.convertType(type.getElementType())),
       calls.spill(sizesAndStrides), calls.i64(type.getRank())},
      first.getType());
}

namespace {
struct RequireLowering : ConvertOpToLLVMPattern<RequireOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(RequireOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    replaceWithCheck(rewriter, op, adaptor.getCondition(), op.getMessage(),
                     adaptor.getValues());
    return success();
  }
};

/// Upstream's lowering would abort the process.
struct AssertLowering : ConvertOpToLLVMPattern<cf::AssertOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(cf::AssertOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    replaceWithCheck(rewriter, op, adaptor.getArg(), op.getMsg(), {});
    return success();
  }
};

struct DeviceAddressLowering : ConvertOpToLLVMPattern<DeviceAddressOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(DeviceAddressOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<LLVM::PtrToIntOp>(
        op, op.getType(),
        emitBind(rewriter, op.getLoc(), *getTypeConverter(),
                 op.getMemref().getType(),
                 MemRefDescriptor(adaptor.getMemref())));
    return success();
  }
};

struct ResidentCtasLowering : ConvertOpToLLVMPattern<ResidentCtasOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(ResidentCtasOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    CallBuilder calls(rewriter, op.getLoc());
    int64_t x = op.getCluster()[0], y = op.getCluster()[1];
    int64_t shape[] = {
        x, y, 1, x, y, 1, op.getThreads(), 1, 1, op.getSharedBytes(), 0, 0};
    Value arguments[] = {
        calls.string(op.getKernel().getRootReference()),
        calls.string(op.getKernel().getLeafReference()),
        calls.spill(llvm::map_to_vector(
            shape, [&](int64_t value) { return calls.i64(value); }))};
    rewriter.replaceOp(op,
                       calls.call("twrtResidentCtas", arguments, op.getType()));
    return success();
  }
};

struct PartitionsLowering : ConvertOpToLLVMPattern<PartitionsOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(PartitionsOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOp(op, CallBuilder(rewriter, op.getLoc())
                               .call("twrtPartitions", {}, op.getType()));
    return success();
  }
};

struct WorkspaceLowering : ConvertOpToLLVMPattern<WorkspaceOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(WorkspaceOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    CallBuilder calls(rewriter, op.getLoc());
    auto emitArray = [&](StringRef function, Value length,
                         Value array) -> Value {
      Value data = calls.call(function, length, getPtrType());
      return createMemRefDescriptor(op.getLoc(),
                                    cast<MemRefType>(array.getType()), data,
                                    data, length, calls.i64(1), rewriter);
    };
    rewriter.replaceOp(op, {emitArray("twrtCounters", adaptor.getNumCounters(),
                                      op.getCounters()),
                            emitArray("twrtPartials", adaptor.getNumPartials(),
                                      op.getPartials())});
    return success();
  }
};

struct AllocLowering : ConvertOpToLLVMPattern<gpu::AllocOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(gpu::AllocOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    MemRefType type = op.getType();
    if (op.getAsyncToken() || !op.getAsyncDependencies().empty() ||
        op.getHostShared() || type.getMemorySpace() ||
        !isConvertibleAndHasIdentityMaps(type) ||
        llvm::any_of(findAccesses(op.getMemref()),
                     [](OpOperand *use) { return isHostAccess(*use); }))
      return rewriter.notifyMatchFailure(op, "not a temporary of kernels");
    SmallVector<Value> sizes, strides;
    Value bytes;
    getMemRefDescriptorSizes(op.getLoc(), type, adaptor.getDynamicSizes(),
                             rewriter, sizes, strides, bytes);
    Value data = CallBuilder(rewriter, op.getLoc())
                     .call("twrtAllocate", bytes, getPtrType());
    rewriter.replaceOp(
        op, Value(createMemRefDescriptor(op.getLoc(), type, data, data, sizes,
                                         strides, rewriter)));
    return success();
  }
};

struct DeallocLowering : ConvertOpToLLVMPattern<gpu::DeallocOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(gpu::DeallocOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (op.getAsyncToken() || !op.getAsyncDependencies().empty())
      return rewriter.notifyMatchFailure(op, "it is asynchronous");
    CallBuilder(rewriter, op.getLoc())
        .call("twrtRelease", MemRefDescriptor(adaptor.getMemref())
                                 .allocatedPtr(rewriter, op.getLoc()));
    rewriter.eraseOp(op);
    return success();
  }
};

struct LogLowering : ConvertOpToLLVMPattern<LogOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(LogOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    CallBuilder calls(rewriter, op.getLoc());
    SmallVector<Value> texts;
    for (StringRef text : op.getTexts().getAsValueRange<StringAttr>())
      texts.push_back(calls.string(text));
    Type address = rewriter.getI64Type();
    Value count = calls.call("twrtOpenLog", calls.spill(texts), address);
    rewriter.replaceOp(op, {count, calls.call("twrtLogRecords", {}, address)});
    return success();
  }
};

struct LaunchLowering : ConvertOpToLLVMPattern<gpu::LaunchFuncOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(gpu::LaunchFuncOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    auto kernel = SymbolTable::lookupNearestSymbolFrom<FunctionOpInterface>(
        op, op.getKernel());
    if (!kernel || op.getAsyncToken() || op.getAsyncObject() ||
        !op.getAsyncDependencies().empty())
      return rewriter.notifyMatchFailure(op,
                                         "not a plain launch of a function");

    Location loc = op.getLoc();
    CallBuilder calls(rewriter, loc);
    SmallVector<Value> parameters;
    for (auto [index, original, value] :
         llvm::enumerate(op.getKernelOperands(), adaptor.getKernelOperands())) {
      // A lowered kernel has one argument for each field of a memref.
      size_t argument = isa<gpu::GPUFuncOp>(kernel) ? index : parameters.size();
      if (auto memref = dyn_cast<MemRefType>(original.getType())) {
        for (Value field : emitDeviceFields(rewriter, loc, memref, value))
          parameters.push_back(calls.spill(field));
      } else if (argument < kernel.getNumArguments() &&
                 kernel.getArgAttr(argument,
                                   LLVM::LLVMDialect::getByValAttrName())) {
        parameters.push_back(value);
      } else {
        parameters.push_back(calls.spill(value));
      }
    }

    SmallVector<Value> shape;
    for (Value extent : {adaptor.getGridSizeX(), adaptor.getGridSizeY(),
                         adaptor.getGridSizeZ(), adaptor.getClusterSizeX(),
                         adaptor.getClusterSizeY(), adaptor.getClusterSizeZ(),
                         adaptor.getBlockSizeX(), adaptor.getBlockSizeY(),
                         adaptor.getBlockSizeZ()})
      shape.push_back(extent ? toI64(rewriter, extent) : calls.i64(1));
    Value sharedBytes = adaptor.getDynamicSharedMemorySize();
    shape.push_back(sharedBytes ? toI64(rewriter, sharedBytes) : calls.i64(0));
    shape.push_back(
        calls.i64(op->hasAttr(TWDialect::CooperativeAttrHelper::getNameStr())));
    shape.push_back(calls.i64(
        kernel->hasAttr(TWDialect::StartsEarlyAttrHelper::getNameStr())));
    calls.callFromHere("twrtLaunchFrom",
                       {calls.string(op.getKernelModuleName()),
                        calls.string(op.getKernelName()), calls.spill(shape),
                        calls.spill(parameters)});
    rewriter.eraseOp(op);
    return success();
  }

private:
  static Value toI64(OpBuilder &builder, Value value) {
    if (value.getType().isInteger(64))
      return value;
    return LLVM::SExtOp::create(builder, value.getLoc(), builder.getI64Type(),
                                value);
  }

  /// Returns the fields of a memref, with pointers that hold on the device.
  SmallVector<Value> emitDeviceFields(OpBuilder &builder, Location loc,
                                      MemRefType type, Value descriptor) const {
    MemRefDescriptor memref(descriptor);
    Value first = emitBind(builder, loc, *getTypeConverter(), type, memref);
    Value back =
        LLVM::SubOp::create(builder, loc, CallBuilder(builder, loc).i64(0),
                            memref.offset(builder, loc));
    SmallVector<Value> fields;
    MemRefDescriptor::unpack(builder, loc, descriptor, type, fields);
    fields[0] = fields[1] = LLVM::GEPOp::create(
        builder, loc, first.getType(),
        getTypeConverter()->convertType(type.getElementType()), first, back);
    return fields;
  }
};

struct TryLowering : ConvertOpToLLVMPattern<TryOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(TryOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    CallBuilder calls(rewriter, op.getLoc());
    SmallVector<Value, 4> arguments = getTypeConverter()->promoteOperands(
        op.getLoc(), op.getArguments(), adaptor.getArguments(), rewriter);
    Value body = LLVM::AddressOfOp::create(
        rewriter, op.getLoc(),
        getPackedCallee(rewriter, op, ValueRange(arguments).getTypes()));
    Value places = calls.spill(llvm::map_to_vector(
        arguments, [&](Value value) { return calls.spill(value); }));
    rewriter.replaceOpWithNewOp<LLVM::TruncOp>(
        op, op.getType(),
        calls.call("twrtTry", {body, places}, rewriter.getI32Type()));
    return success();
  }

private:
  /// Returns a function that takes a pointer to each argument of the callee.
  LLVM::LLVMFuncOp getPackedCallee(OpBuilder &builder, TryOp op,
                                   TypeRange types) const {
    std::string name = ("tw.try." + op.getCallee()).str();
    Operation *table = SymbolTable::getNearestSymbolTable(op);
    if (auto known = dyn_cast_if_present<LLVM::LLVMFuncOp>(
            SymbolTable::lookupSymbolIn(table, name)))
      return known;
    OpBuilder::InsertionGuard guard(builder);
    Location loc = op.getLoc();
    Type pointer = getPtrType();
    builder.setInsertionPointToStart(&table->getRegion(0).front());
    auto packed = LLVM::LLVMFuncOp::create(
        builder, loc, name,
        LLVM::LLVMFunctionType::get(getVoidType(), pointer));
    builder.setInsertionPointToStart(packed.addEntryBlock(builder));
    SmallVector<Value> arguments;
    for (auto [index, type] : llvm::enumerate(types)) {
      Value place = LLVM::GEPOp::create(
          builder, loc, pointer, pointer, packed.getArgument(0),
          ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(index)});
      arguments.push_back(LLVM::LoadOp::create(
          builder, loc, type,
          LLVM::LoadOp::create(builder, loc, pointer, place)));
    }
    LLVM::CallOp::create(builder, loc, TypeRange(), op.getCalleeAttr(),
                         arguments);
    LLVM::ReturnOp::create(builder, loc, ValueRange());
    return packed;
  }
};

/// Every launch binds the memory that it uses.
struct HostRegisterLowering : ConvertOpToLLVMPattern<gpu::HostRegisterOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(gpu::HostRegisterOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.eraseOp(op);
    return success();
  }
};

struct ConvertHostToLLVMPass
    : tw::impl::ConvertHostToLLVMPassBase<ConvertHostToLLVMPass> {
  void runOnOperation() override {
    // The translation to LLVM would warn of them.
    getOperation().walk([](FunctionOpInterface function) {
      for (unsigned index : llvm::seq(function.getNumArguments()))
        function.removeArgAttr(index, kUnsignedAttrName);
      for (unsigned index : llvm::seq(function.getNumResults()))
        function.removeResultAttr(index, kUnsignedAttrName);
    });

    LLVMTypeConverter converter(&getContext());
    RewritePatternSet patterns(&getContext());
    populateHostToRuntimePatterns(converter, patterns);
    populateRoundedDivisionPatterns(patterns);
    // For the functions that LLVM has no intrinsic for, such as `erf`.
    populateMathToLibmConversionPatterns(patterns, /*benefit=*/0);

    LLVMConversionTarget target(getContext());
    target.addLegalOp<ModuleOp, gpu::GPUModuleOp>();
    target.markOpRecursivelyLegal<gpu::GPUModuleOp>();
    configureUpstreamToLLVM(converter, patterns, target);
    if (failed(convertToLLVMOrRefuse(getOperation(), target,
                                     std::move(patterns), "in host code")))
      signalPassFailure();
  }
};
} // namespace

void tw::populateHostToRuntimePatterns(const LLVMTypeConverter &converter,
                                       RewritePatternSet &patterns) {
  patterns.add<AllocLowering, AssertLowering, DeallocLowering,
               DeviceAddressLowering, HostRegisterLowering, LaunchLowering,
               LogLowering, PartitionsLowering, RequireLowering,
               ResidentCtasLowering, TryLowering, WorkspaceLowering>(converter);
}
