//===- OpEmulator.cpp - Device code as calls of the emulator --------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The functions called here are declared in ABI/Emulator.h.

#include "OpEmulator.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tw;
using namespace tilework::emulator;

/// A CTA's shared memory for all vendors, and NVIDIA's view of a cluster's.
static constexpr unsigned kSharedSpace = 3, kClusterSpace = 7;

static bool isShared(Type pointer) {
  unsigned space = cast<LLVM::LLVMPointerType>(pointer).getAddressSpace();
  return space == kSharedSpace || space == kClusterSpace;
}

/// Returns the `AccessFlags` of an atomic access or of a fence.
static int64_t getOrderingFlags(LLVM::AtomicOrdering ordering,
                                std::optional<StringRef> scope) {
  using Ordering = LLVM::AtomicOrdering;
  if (ordering == Ordering::not_atomic)
    return 0;
  bool isBoth = ordering == Ordering::acq_rel || ordering == Ordering::seq_cst;
  return kAtomic | (isBoth || ordering == Ordering::acquire ? kAcquire : 0) |
         (isBoth || ordering == Ordering::release ? kRelease : 0) |
         (scope == "block" || scope == "workgroup" || scope == "wavefront" ||
                  scope == "singlethread"
              ? kCtaScope
              : 0);
}

OpEmulator::OpEmulator(RewriterBase &rewriter, Operation *op,
                       const SharedVariables &shared)
    : rewriter(rewriter), op(op), loc(op->getLoc()), calls(rewriter, loc),
      shared(shared), i32(rewriter.getI32Type()) {
  rewriter.setInsertionPoint(op);
}

LogicalResult OpEmulator::emulatePortableOp() {
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case<AuditOp, ExpectOp, LLVM::AddressOfOp, LLVM::AtomicCmpXchgOp,
            LLVM::AtomicRMWOp, LLVM::FenceOp, LLVM::LoadOp, LLVM::StoreOp,
            MarkOp>([&](auto typed) { return emulate(typed); })
      .Case<LLVM::SDivOp, LLVM::SRemOp, LLVM::UDivOp, LLVM::URemOp>(
          [&](auto) { return checkDivisor(); })
      .Case([&](LLVM::CallOp site) {
        auto callee =
            dyn_cast_if_present<LLVM::LLVMFuncOp>(site.resolveCallable());
        call("twemuCall", {});
        return success(callee && !callee.isExternal());
      })
      .Case<LLVM::DebugTrap, LLVM::Trap, LLVM::UBSanTrap>([&](auto) {
        return become("twemuAssert", {calls.i32(0), calls.string("trap")});
      })
      .Case([&](LLVM::UnreachableOp) {
        call("twemuAssert",
             {calls.i32(0), calls.string("reaches unreachable code")});
        return success();
      })
      // Such a cast goes with an op that was not lowered, which is to blame.
      .Case([](UnrealizedConversionCastOp) { return success(); })
      // A thread's stack is not checked as it grows.
      .Case([](LLVM::AllocaOp alloca) {
        return success(matchPattern(alloca.getArraySize(), m_Constant()));
      })
      // Anything else of the LLVM dialect is plain computation.
      .Default([&](Operation *) {
        return success(
            isa<LLVM::LLVMDialect>(op->getDialect()) &&
            !isa<LLVM::AccessGroupOpInterface, LLVM::CallIntrinsicOp,
                 LLVM::InlineAsmOp, LLVM::MaskedLoadOp, LLVM::MaskedStoreOp,
                 LLVM::masked_compressstore, LLVM::masked_expandload,
                 LLVM::masked_gather, LLVM::masked_scatter>(op));
      });
}

Value OpEmulator::toAddress(Value pointer) {
  return LLVM::PtrToIntOp::create(rewriter, loc, rewriter.getI64Type(),
                                  pointer);
}

Value OpEmulator::locateShared(int64_t offset) {
  return call("twemuLocateShared", calls.i32(offset), i32);
}

Value OpEmulator::call(StringRef name, ValueRange arguments, Type result) {
  return calls.callFromHere(name, arguments, result);
}

LogicalResult OpEmulator::replace(ValueRange results) {
  rewriter.replaceOp(op, results);
  return success();
}

LogicalResult OpEmulator::become(StringRef name, ValueRange arguments) {
  if (!op->use_empty())
    return failure();
  call(name, arguments);
  rewriter.eraseOp(op);
  return success();
}

Value OpEmulator::toI32(Value value, int64_t ifAbsent) {
  if (!value)
    return calls.i32(ifAbsent);
  if (isa<LLVM::LLVMPointerType>(value.getType()))
    return LLVM::PtrToIntOp::create(rewriter, loc, i32, value);
  return value.getType() == i32
             ? value
             : LLVM::ZExtOp::create(rewriter, loc, i32, value);
}

/// A division by zero, or one that overflows, would trap on the host.
LogicalResult OpEmulator::checkDivisor() {
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  Type type = divisor.getType();
  auto differs = [&](Value value, const APInt &constant) -> Value {
    TypedAttr attr =
        rewriter.getIntegerAttr(getElementTypeOrSelf(type), constant);
    if (auto vector = dyn_cast<VectorType>(type))
      attr = DenseElementsAttr::get(vector, Attribute(attr));
    return LLVM::ICmpOp::create(rewriter, loc, LLVM::ICmpPredicate::ne, value,
                                LLVM::ConstantOp::create(rewriter, loc, attr));
  };
  auto require = [&](Value holds, StringRef message) {
    if (isa<VectorType>(type))
      holds = LLVM::vector_reduce_and::create(rewriter, loc,
                                              rewriter.getI1Type(), holds);
    call("twemuAssert", {toI32(holds), calls.string(message)});
  };
  APInt constant;
  if (matchPattern(divisor, m_ConstantInt(&constant)) && !constant.isZero() &&
      !constant.isAllOnes())
    return success();
  unsigned bits = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  require(differs(divisor, APInt::getZero(bits)), "division by zero");
  if (isa<LLVM::SDivOp, LLVM::SRemOp>(op)) {
    Value isNotLeast = differs(dividend, APInt::getSignedMinValue(bits));
    require(LLVM::OrOp::create(rewriter, loc, isNotLeast,
                               differs(divisor, APInt::getAllOnes(bits))),
            "division of the least integer by -1, which overflows");
  }
  return success();
}

LogicalResult OpEmulator::checkAccess(OpOperand &pointer, Type type,
                                      std::optional<uint64_t> alignment,
                                      int64_t flags) {
  if (pointer.get().getDefiningOp<LLVM::AllocaOp>())
    return success();
  DataLayout layout = DataLayout::closest(op);
  // The layout would round a vector's length up to a power of two.
  auto vector = dyn_cast<VectorType>(type);
  uint64_t bits = layout.getTypeSizeInBits(getElementTypeOrSelf(type)) *
                  (vector ? vector.getNumElements() : 1);
  if (isShared(pointer.get().getType()))
    flags |= kInShared;
  if ((flags & kAtomic) && !op->use_empty())
    flags |= kMayWait;
  Value base = pointer.get();
  while (auto offset = base.getDefiningOp<LLVM::GEPOp>())
    base = offset.getBase();
  Value arguments[] = {
      toAddress(base), toAddress(pointer.get()),
      calls.i32(static_cast<int64_t>(llvm::divideCeil(bits, 8))),
      calls.i32(static_cast<int64_t>(alignment.value_or(
          layout.getTypeABIAlignment(getElementTypeOrSelf(type))))),
      calls.i32(flags)};
  Value checked =
      call("twemuAccess", arguments, rewriter.getType<LLVM::LLVMPointerType>());
  rewriter.modifyOpInPlace(op, [&] { pointer.set(checked); });
  return success();
}

LogicalResult OpEmulator::emulate(LLVM::LoadOp load) {
  return checkAccess(
      load.getAddrMutable(), load.getType(), load.getAlignment(),
      kRead | getOrderingFlags(load.getOrdering(), load.getSyncscope()));
}
LogicalResult OpEmulator::emulate(LLVM::StoreOp store) {
  int64_t flags = getOrderingFlags(store.getOrdering(), store.getSyncscope());
  if (flags == 0 && (matchPattern(store.getValue(), m_Zero()) ||
                     matchPattern(store.getValue(), m_PosZeroFloat())))
    flags = kZeros;
  return checkAccess(store.getAddrMutable(), store.getValue().getType(),
                     store.getAlignment(), kWrite | flags);
}
LogicalResult OpEmulator::emulate(LLVM::AtomicRMWOp atomic) {
  return checkAccess(atomic.getPtrMutable(), atomic.getType(),
                     atomic.getAlignment(),
                     kRead | kWrite |
                         getOrderingFlags(honorsUpdateOrder()
                                              ? atomic.getOrdering()
                                              : LLVM::AtomicOrdering::monotonic,
                                          atomic.getSyncscope()));
}
LogicalResult OpEmulator::emulate(LLVM::AtomicCmpXchgOp atomic) {
  return checkAccess(
      atomic.getPtrMutable(), atomic.getVal().getType(), atomic.getAlignment(),
      kRead | kWrite |
          getOrderingFlags(atomic.getSuccessOrdering(), atomic.getSyncscope()));
}

LogicalResult OpEmulator::emulate(LLVM::FenceOp fence) {
  return become("twemuFence", calls.i32(getOrderingFlags(
                                  fence.getOrdering(), fence.getSyncscope())));
}
LogicalResult OpEmulator::emulate(MarkOp mark) {
  return become("twemuMark",
                {calls.string(mark.getRole()), calls.string(mark.getItem()),
                 calls.spill(mark.getValues()), count(mark.getValues())});
}
LogicalResult OpEmulator::emulate(AuditOp audit) {
  return become("twemuAudit", {calls.string(audit.getEvent()),
                               calls.spill(audit.getValues())});
}
LogicalResult OpEmulator::emulate(ExpectOp expect) {
  return become("twemuAssert", {toI32(expect.getCondition()),
                                calls.string(expect.getMessage())});
}

LogicalResult OpEmulator::emulate(LLVM::AddressOfOp address) {
  // Of the other globals, only the texts of messages are known to be safe.
  if (!isShared(address.getType())) {
    auto global = SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(
        op, address.getGlobalNameAttr());
    return success(global &&
                   isa_and_present<StringAttr>(global.getValueOrNull()));
  }
  const auto *array = shared.arrays.find(address.getGlobalName());
  Value offset =
      locateShared(array == shared.arrays.end() ? shared.dynamicStart
                                                : array->second.address);
  return replace(
      {LLVM::IntToPtrOp::create(rewriter, loc, address.getType(), offset)});
}
LogicalResult OpEmulator::sync(Value id, Value threads, Value vote) {
  Value any = call("twemuBarrier", {id, threads, toI32(vote)}, i32);
  if (vote)
    return replace({LLVM::TruncOp::create(rewriter, loc, vote.getType(), any)});
  rewriter.eraseOp(op);
  return success();
}

Value OpEmulator::count(ValueRange values) {
  return calls.i32(static_cast<int64_t>(values.size()));
}

static SharedVariables placeSharedVariables(ArrayRef<LLVM::GlobalOp> globals) {
  SharedVariables shared;
  uint64_t end = kSharedStart;
  for (LLVM::GlobalOp global : globals) {
    // An empty array stands for dynamic shared memory.
    uint64_t bytes = DataLayout::closest(global).getTypeSize(global.getType());
    if (bytes == 0)
      continue;
    end = llvm::alignTo(
        end, std::max<uint64_t>(16, global.getAlignment().value_or(1)));
    shared.arrays[global.getSymName()] = {static_cast<int64_t>(end),
                                          static_cast<int64_t>(bytes)};
    // The gap keeps a pointer to the end of one array out of the next.
    end += bytes + 1;
  }
  shared.dynamicStart =
      static_cast<int64_t>(llvm::alignTo(end, SharedLayout::kAlignment));
  return shared;
}

static KernelNeeds findNeeds(LLVM::LLVMFuncOp kernel,
                             const SharedVariables &shared) {
  KernelNeeds needs = {shared.dynamicStart - kSharedStart, 0, 0, 0};
  DataLayout layout = DataLayout::closest(kernel);
  auto append = [&](int64_t &end, Type type) {
    end = static_cast<int64_t>(
        llvm::alignTo(end, layout.getTypeABIAlignment(type)) +
        layout.getTypeSize(type));
  };
  for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    auto byValue = kernel.getArgAttrOfType<TypeAttr>(
        index, LLVM::LLVMDialect::getByValAttrName());
    append(needs.parameterBytes, byValue ? byValue.getValue() : type);
  }

  SetVector<Operation *> used;
  used.insert(kernel);
  for (size_t i = 0; i < used.size(); ++i) {
    if (auto global = dyn_cast<LLVM::GlobalOp>(used[i]);
        global && global.getAddrSpace() == kSharedSpace)
      append(needs.staticSharedBytes, global.getType());
    used[i]->walk([&](Operation *op) {
      if (auto address = dyn_cast<LLVM::AddressOfOp>(op))
        used.insert(SymbolTable::lookupNearestSymbolFrom(
            op, address.getGlobalNameAttr()));
      else if (auto call = dyn_cast<LLVM::CallOp>(op); call && call.getCallee())
        used.insert(call.resolveCallable());
    });
  }

  if (auto extents = kernel->getAttrOfType<DenseI32ArrayAttr>(
          gpu::GPUDialect::KnownBlockSizeAttrHelper::getNameStr()))
    needs.threads = llvm::product_of(extents.asArrayRef(), int64_t{1});
  return needs;
}

/// Adds the function that the emulator starts each thread in.
static void addEntryPoint(OpBuilder &builder, LLVM::LLVMFuncOp kernel,
                          const KernelNeeds &needs,
                          const SharedVariables &shared) {
  Location loc = kernel.getLoc();
  Type pointer = builder.getType<LLVM::LLVMPointerType>();
  builder.setInsertionPointAfter(kernel);
  auto entry = LLVM::LLVMFuncOp::create(
      builder, loc, (kernel.getName() + kEntrySuffix).str(),
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  pointer));
  builder.setInsertionPointToStart(entry.addEntryBlock(builder));
  CallBuilder calls(builder, loc);
  SmallVector<Value> fields = {
      calls.i64(needs.staticSharedRoom), calls.i64(needs.staticSharedBytes),
      calls.i64(needs.parameterBytes), calls.i64(needs.threads)};
  for (const SharedArray &array : llvm::make_second_range(shared.arrays))
    fields.append({calls.i64(array.address), calls.i64(array.bytes)});
  calls.callFromHere("twemuEnter",
                     {calls.spill(fields),
                      calls.i32(static_cast<int64_t>(shared.arrays.size()))});

  SmallVector<Value> arguments;
  for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    Value slot = LLVM::GEPOp::create(
        builder, loc, pointer, pointer, entry.getArgument(0),
        ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(index)});
    Value argument = LLVM::LoadOp::create(builder, loc, pointer, slot);
    if (!kernel.getArgAttr(index, LLVM::LLVMDialect::getByValAttrName()))
      argument = LLVM::LoadOp::create(builder, loc, type, argument);
    arguments.push_back(argument);
  }
  for (unsigned index : llvm::seq(kernel.getNumArguments()))
    kernel.setArgAttrs(index,
                       llvm::filter_to_vector(
                           function_interface_impl::getArgAttrs(kernel, index),
                           [](NamedAttribute attr) {
                             return isa_and_present<LLVM::LLVMDialect>(
                                 attr.getNameDialect());
                           }));
  LLVM::CallOp::create(builder, loc, kernel, arguments)
      .setArgAttrsAttr(kernel.getArgAttrsAttr());
  LLVM::ReturnOp::create(builder, loc, ValueRange());

  // What is left is an ordinary function. `gpu.launch_func` needs the marker.
  kernel->setDiscardableAttrs(
      {{gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr()}});
}

LogicalResult
tw::convertToEmulator(gpu::GPUModuleOp module, EmulateFn emulate,
                      function_ref<void(LLVM::LLVMFuncOp)> prepare) {
  auto globals = llvm::filter_to_vector(
      module.getOps<LLVM::GlobalOp>(), [](LLVM::GlobalOp global) {
        return global.getAddrSpace() == kSharedSpace;
      });
  SharedVariables shared = placeSharedVariables(globals);
  // More than any GPU has.
  constexpr int64_t kMaxSharedBytes = 1 << 20;
  if (shared.dynamicStart > kMaxSharedBytes)
    return module.emitError(
        "the variables in shared memory need more than 1 MiB");

  SmallVector<Operation *> ops;
  module.getBody()->walk<WalkOrder::PreOrder>(
      [&](Operation *op) { ops.push_back(op); });
  auto functions = llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>());
  SmallVector<std::pair<LLVM::LLVMFuncOp, KernelNeeds>> kernels;
  for (LLVM::LLVMFuncOp function : functions)
    if (function->hasAttr(gpu::GPUDialect::getKernelFuncAttrName()))
      kernels.emplace_back(function, findNeeds(function, shared));
  if (prepare)
    llvm::for_each(functions, prepare);
  IRRewriter rewriter(module.getContext());
  for (Operation *op : ops)
    if (failed(emulate(rewriter, op, shared)))
      return op->emitOpError(
          "is not supported by the emulator; write it with other ops, or see "
          "whether tilework-compile takes it for a GPU");

  for (LLVM::GlobalOp global : globals)
    rewriter.eraseOp(global);
  for (auto [kernel, needs] : kernels)
    addEntryPoint(rewriter, kernel, needs, shared);
  module.removeTargetsAttr();
  return success();
}
