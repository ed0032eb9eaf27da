//===- NVVMToEmulator.cpp - Device instructions as emulator calls ---------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The functions called here are declared in tilework/Emulator/DeviceABI.h.

#include "tilework/Target/NVIDIA/Passes.h"

#include "ProductTracking.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "tilework/Conversion/CallBuilder.h"
#include "tilework/Dialect/TWNV/TWNV.h"
#include "tilework/Emulator/DeviceABI.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
#define GEN_PASS_DEF_CONVERTNVVMTOEMULATORPASS
#include "tilework/Target/NVIDIA/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;
using namespace tilework::emulator;

static bool isShared(Type pointer) {
  auto space = static_cast<NVVM::NVVMMemorySpace>(
      cast<LLVM::LLVMPointerType>(pointer).getAddressSpace());
  return space == NVVM::NVVMMemorySpace::Shared ||
         space == NVVM::NVVMMemorySpace::SharedCluster;
}

/// Returns which special register an op reads, if the emulator has it.
static std::optional<int64_t> getSpecialRegister(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (!name.consume_front("nvvm.read.ptx.sreg."))
    return std::nullopt;
  int64_t component = 0;
  if (name.size() > 2 && name.drop_back().ends_with(".")) {
    component = name.back() - 'x';
    name = name.drop_back(2);
  }
  auto first = llvm::StringSwitch<std::optional<SpecialRegister>>(name)
                   .Case("tid", SpecialRegister::ThreadIndex)
                   .Case("ntid", SpecialRegister::CtaSize)
                   .Case("ctaid", SpecialRegister::CtaIndex)
                   .Case("nctaid", SpecialRegister::GridSize)
                   .Case("clusterid", SpecialRegister::ClusterIndex)
                   .Case("nclusterid", SpecialRegister::NumClusters)
                   .Case("cluster.ctaid", SpecialRegister::IndexInCluster)
                   .Case("cluster.nctaid", SpecialRegister::ClusterSize)
                   .Case("cluster.ctarank", SpecialRegister::RankInCluster)
                   .Case("laneid", SpecialRegister::Lane)
                   .Case("warpsize", SpecialRegister::WarpSize)
                   .Case("smid", SpecialRegister::Sm)
                   .Default(std::nullopt);
  if (!first)
    return std::nullopt;
  return static_cast<int64_t>(*first) + component;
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
         (scope == "block" || scope == "singlethread" ? kCtaScope : 0);
}

namespace {
/// Where a module's shared variables lie.
struct SharedVariables {
  DenseMap<StringRef, int64_t> addresses;
  int64_t dynamicStart = kSharedStart;
};

/// Rewrites one op of a device function.
class OpEmulator {
public:
  OpEmulator(RewriterBase &rewriter, Operation *op,
             const SharedVariables &shared)
      : rewriter(rewriter), op(op), loc(op->getLoc()), calls(rewriter, loc),
        shared(shared), i32(rewriter.getI32Type()) {
    rewriter.setInsertionPoint(op);
  }

  /// Fails if the emulator lacks the op, or this form of it.
  LogicalResult run() {
    if (std::optional<int64_t> special = getSpecialRegister(op))
      return replace(call("twemuReadRegister", {calls.i32(*special)}, i32));
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case<LLVM::AddressOfOp, LLVM::AtomicCmpXchgOp, LLVM::AtomicRMWOp,
              LLVM::CallOp, LLVM::FenceOp, LLVM::LoadOp, LLVM::StoreOp, MarkOp,
              NVVM::BarrierOp, NVVM::FenceProxyOp, NVVM::MBarrierTryWaitOp,
              NVVM::MembarOp, NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp,
              NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp,
              NVVM::CpAsyncBulkWaitGroupOp, NVVM::ElectSyncOp, NVVM::MapaOp,
              NVVM::MBarrierArriveExpectTxOp, NVVM::MBarrierArriveOp,
              NVVM::MBarrierInitOp, NVVM::MBarrierTryWaitParityOp, NVVM::ShflOp,
              NVVM::StMatrixOp, NVVM::SyncWarpOp, NVVM::WgmmaWaitGroupSyncOp,
              ExpectOp, twnv::BarrierOp, twnv::Exp2Op, twnv::IncrementOp,
              twnv::PinOp, twnv::SharedBaseOp, twnv::WgmmaOp,
              twnv::WgmmaWaitOp>([&](auto typed) { return emulate(typed); })
        .Case<LLVM::SDivOp, LLVM::SRemOp, LLVM::UDivOp, LLVM::URemOp>(
            [&](auto) { return checkDivisor(); })
        .Case(
            [&](NVVM::Barrier0Op) { return meet(calls.i32(0), calls.i32(0)); })
        .Case<NVVM::ClusterArriveOp, NVVM::ClusterArriveRelaxedOp>([&](auto) {
          return become("twemuClusterArrive",
                        calls.i32(isa<NVVM::ClusterArriveRelaxedOp>(op)));
        })
        .Case(
            [&](NVVM::ClusterWaitOp) { return become("twemuClusterWait", {}); })
        .Case([&](NVVM::CpAsyncBulkCommitGroupOp) {
          return become("twemuBulkCommit", {});
        })
        .Case([&](NVVM::WgmmaGroupSyncAlignedOp) {
          return become("twemuWgmmaCommit", {});
        })
        .Case([&](NVVM::WgmmaFenceAlignedOp) {
          return become("twemuWgmmaFence", {});
        })
        .Case([&](NVVM::FenceMbarrierInitOp) {
          call("twemuFence", calls.i32(kRelease));
          return become("twemuFenceProxy", calls.i32(kFenceMbarriers));
        })
        .Case([&](NVVM::GlobalTimerOp) {
          return replace(call("twemuReadClock", {}, rewriter.getI64Type()));
        })
        .Case([&](NVVM::NanosleepOp) { return become("twemuSleep", {}); })
        .Case([&](LLVM::Trap) {
          return become("twemuAssert", {calls.i32(0), calls.string("trap")});
        })
        // Launches do not overlap, and registers are free.
        .Case<NVVM::GriddepcontrolOp, NVVM::PrefetchOp, NVVM::SetMaxRegisterOp,
              twnv::CutOp>([&](auto) { return replace({}); })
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
                   LLVM::masked_gather, LLVM::masked_scatter>(op));
        });
  }

private:
  Value call(StringRef name, ValueRange arguments, Type result = {}) {
    return calls.callFromHere(name, arguments, result);
  }

  LogicalResult replace(ValueRange results) {
    rewriter.replaceOp(op, results);
    return success();
  }

  /// Replaces the op with a call. Fails if a result of the op is needed.
  LogicalResult become(StringRef name, ValueRange arguments) {
    if (!op->use_empty())
      return failure();
    call(name, arguments);
    rewriter.eraseOp(op);
    return success();
  }

  /// Widens an integer, or turns a shared pointer into its address.
  Value toI32(Value value, int64_t ifAbsent = 0) {
    if (!value)
      return calls.i32(ifAbsent);
    if (isa<LLVM::LLVMPointerType>(value.getType()))
      return LLVM::PtrToIntOp::create(rewriter, loc, i32, value);
    return value.getType() == i32
               ? value
               : LLVM::ZExtOp::create(rewriter, loc, i32, value);
  }

  /// A division by zero would trap on the host.
  LogicalResult checkDivisor() {
    Value divisor = op->getOperand(1);
    if (matchPattern(divisor, m_NonZero()))
      return success();
    Value zero = LLVM::ZeroOp::create(rewriter, loc, divisor.getType());
    Value holds = LLVM::ICmpOp::create(rewriter, loc, LLVM::ICmpPredicate::ne,
                                       divisor, zero);
    if (isa<VectorType>(holds.getType()))
      holds = LLVM::vector_reduce_and::create(rewriter, loc,
                                              rewriter.getI1Type(), holds);
    call("twemuAssert", {toI32(holds), calls.string("division by zero")});
    return success();
  }

  //===--------------------------------------------------------------------===//
  // Memory
  //===--------------------------------------------------------------------===//

  LogicalResult checkAccess(OpOperand &pointer, Type type,
                            std::optional<uint64_t> alignment, int64_t flags) {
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
    Value arguments[] = {
        LLVM::PtrToIntOp::create(rewriter, loc, rewriter.getI64Type(),
                                 pointer.get()),
        calls.i32(static_cast<int64_t>(llvm::divideCeil(bits, 8))),
        calls.i32(static_cast<int64_t>(alignment.value_or(
            layout.getTypeABIAlignment(getElementTypeOrSelf(type))))),
        calls.i32(flags)};
    Value checked = call("twemuAccess", arguments,
                         rewriter.getType<LLVM::LLVMPointerType>());
    rewriter.modifyOpInPlace(op, [&] { pointer.set(checked); });
    return success();
  }

  LogicalResult emulate(LLVM::LoadOp load) {
    return checkAccess(
        load.getAddrMutable(), load.getType(), load.getAlignment(),
        kRead | getOrderingFlags(load.getOrdering(), load.getSyncscope()));
  }
  LogicalResult emulate(LLVM::StoreOp store) {
    int64_t flags = getOrderingFlags(store.getOrdering(), store.getSyncscope());
    if (flags == 0 && (matchPattern(store.getValue(), m_Zero()) ||
                       matchPattern(store.getValue(), m_PosZeroFloat())))
      flags = kZeros;
    return checkAccess(store.getAddrMutable(), store.getValue().getType(),
                       store.getAlignment(), kWrite | flags);
  }
  /// On a GPU, LLVM makes each of these relaxed.
  LogicalResult emulate(LLVM::AtomicRMWOp atomic) {
    return checkAccess(atomic.getPtrMutable(), atomic.getType(),
                       atomic.getAlignment(),
                       kRead | kWrite |
                           getOrderingFlags(LLVM::AtomicOrdering::monotonic,
                                            atomic.getSyncscope()));
  }
  LogicalResult emulate(LLVM::AtomicCmpXchgOp atomic) {
    return checkAccess(atomic.getPtrMutable(), atomic.getVal().getType(),
                       atomic.getAlignment(),
                       kRead | kWrite |
                           getOrderingFlags(atomic.getSuccessOrdering(),
                                            atomic.getSyncscope()));
  }

  LogicalResult emulate(twnv::IncrementOp increment) {
    auto atomic = rewriter.replaceOpWithNewOp<LLVM::AtomicRMWOp>(
        op, LLVM::AtomicBinOp::uinc_wrap, increment.getCounter(),
        increment.getLast(), LLVM::AtomicOrdering::acq_rel);
    return OpEmulator(rewriter, atomic, shared)
        .checkAccess(atomic.getPtrMutable(), i32, std::nullopt,
                     kRead | kWrite | kAtomic | kAcquire | kRelease);
  }

  LogicalResult emulate(LLVM::FenceOp fence) {
    return become(
        "twemuFence",
        calls.i32(getOrderingFlags(fence.getOrdering(), fence.getSyncscope())));
  }
  LogicalResult emulate(NVVM::MembarOp fence) {
    bool isNarrow = fence.getScope() == NVVM::MemScopeKind::CTA;
    return become("twemuFence",
                  calls.i32(kAcquire | kRelease | (isNarrow ? kCtaScope : 0)));
  }
  LogicalResult emulate(NVVM::FenceProxyOp fence) {
    NVVM::ProxyKind kind = fence.getKind();
    int64_t flags = 0;
    if (kind == NVVM::ProxyKind::async || kind == NVVM::ProxyKind::async_shared)
      flags |= kFenceShared | kFenceMbarriers;
    if (kind == NVVM::ProxyKind::async || kind == NVVM::ProxyKind::async_global)
      flags |= kFenceGlobal;
    return become("twemuFenceProxy", calls.i32(flags));
  }

  LogicalResult emulate(MarkOp mark) {
    return become("twemuMark",
                  {calls.string(mark.getRole()), calls.string(mark.getItem()),
                   calls.spill(mark.getValues()), count(mark.getValues())});
  }
  LogicalResult emulate(ExpectOp expect) {
    return become("twemuAssert", {toI32(expect.getCondition()),
                                  calls.string(expect.getMessage())});
  }

  LogicalResult emulate(LLVM::AddressOfOp address) {
    // Of the other globals, only the texts of messages are known to be safe.
    if (!isShared(address.getType())) {
      auto global = SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(
          op, address.getGlobalNameAttr());
      return success(global &&
                     isa_and_present<StringAttr>(global.getValueOrNull()));
    }
    Value offset = calls.i32(shared.addresses.lookup_or(address.getGlobalName(),
                                                        shared.dynamicStart));
    return replace(
        {LLVM::IntToPtrOp::create(rewriter, loc, address.getType(), offset)});
  }
  LogicalResult emulate(twnv::SharedBaseOp) {
    return replace(calls.i32(shared.dynamicStart));
  }

  LogicalResult emulate(LLVM::CallOp other) {
    if (other.getCallee() == "vprintf")
      return replace(call("twemuPrintf", other.getArgOperands(), i32));
    if (other.getCallee() == "__assertfail")
      return become("twemuAssert",
                    {calls.i32(0), other.getArgOperands().front()});
    auto callee =
        dyn_cast_if_present<LLVM::LLVMFuncOp>(other.resolveCallable());
    return success(callee && !callee.isExternal());
  }

  //===--------------------------------------------------------------------===//
  // Warps and barriers
  //===--------------------------------------------------------------------===//

  LogicalResult emulate(NVVM::SyncWarpOp sync) {
    return become("twemuWarpSync", sync.getMask());
  }

  LogicalResult emulate(NVVM::ElectSyncOp elect) {
    if (elect.getMembermask())
      return failure();
    return replace({LLVM::TruncOp::create(rewriter, loc, elect.getType(),
                                          call("twemuElect", {}, i32))});
  }

  LogicalResult emulate(NVVM::ShflOp shuffle) {
    ShuffleKind kind =
        shuffle.getKind() == NVVM::ShflKind::bfly   ? ShuffleKind::Butterfly
        : shuffle.getKind() == NVVM::ShflKind::up   ? ShuffleKind::Up
        : shuffle.getKind() == NVVM::ShflKind::down ? ShuffleKind::Down
                                                    : ShuffleKind::Index;
    Value arguments[] = {
        calls.i32(static_cast<int64_t>(kind)), shuffle.getThreadMask(),
        LLVM::BitcastOp::create(rewriter, loc, i32, shuffle.getVal()),
        shuffle.getOffset(), shuffle.getMaskAndClamp()};
    Value both = call("twemuShuffle", arguments, rewriter.getI64Type());
    Value value = LLVM::BitcastOp::create(
        rewriter, loc, shuffle.getVal().getType(),
        LLVM::TruncOp::create(rewriter, loc, i32, both));
    if (!shuffle.getReturnValueAndIsValid())
      return replace(value);
    Value isValid =
        LLVM::ICmpOp::create(rewriter, loc, LLVM::ICmpPredicate::uge, both,
                             calls.i64(int64_t{1} << 32));
    Value pair = LLVM::PoisonOp::create(rewriter, loc, shuffle.getType());
    for (auto [index, field] : llvm::enumerate(std::array{value, isValid}))
      pair = LLVM::InsertValueOp::create(
          rewriter, loc, pair, field,
          ArrayRef<int64_t>{static_cast<int64_t>(index)});
    return replace(pair);
  }

  LogicalResult emulate(NVVM::BarrierOp barrier) {
    if (!barrier->use_empty())
      return failure();
    return meet(toI32(barrier.getBarrierId()),
                toI32(barrier.getNumberOfThreads()));
  }

  LogicalResult emulate(twnv::BarrierOp barrier) {
    return meet(barrier.getId(), calls.i32(barrier.getThreads()),
                barrier.getVote());
  }

  LogicalResult meet(Value id, Value threads, Value vote = {}) {
    Value any = call("twemuBarrier", {id, threads, toI32(vote)}, i32);
    if (vote)
      return replace(
          {LLVM::TruncOp::create(rewriter, loc, vote.getType(), any)});
    rewriter.eraseOp(op);
    return success();
  }

  LogicalResult emulate(NVVM::MapaOp mapa) {
    Value address = call("twemuMapa", {toI32(mapa.getA()), mapa.getB()}, i32);
    return replace(
        {LLVM::IntToPtrOp::create(rewriter, loc, mapa.getType(), address)});
  }

  LogicalResult emulate(NVVM::MBarrierInitOp init) {
    if (init.getPredicate())
      return failure();
    return become("twemuMbarrierInit",
                  {toI32(init.getAddr()), init.getCount()});
  }
  LogicalResult emulate(NVVM::MBarrierArriveOp arrive) {
    return become(
        "twemuMbarrierArrive",
        {toI32(arrive.getAddr()), toI32(arrive.getCount(), 1), calls.i32(0)});
  }
  LogicalResult emulate(NVVM::MBarrierArriveExpectTxOp arrive) {
    if (arrive.getPredicate())
      return failure();
    return become("twemuMbarrierArrive",
                  {toI32(arrive.getAddr()), calls.i32(1), arrive.getTxcount()});
  }
  LogicalResult emulate(NVVM::MBarrierTryWaitParityOp wait) {
    StringAttr awaited = getAwaited(wait);
    return become("twemuMbarrierWait",
                  {toI32(wait.getAddr()), wait.getPhase(),
                   calls.string(awaited ? awaited.getValue() : "an mbarrier")});
  }
  LogicalResult emulate(NVVM::MBarrierTryWaitOp wait) {
    if (wait.getStateOrPhase().getType() != i32)
      return failure();
    Value hasPassed =
        call("twemuMbarrierTry",
             {toI32(wait.getAddr()), wait.getStateOrPhase()}, i32);
    return replace(
        {LLVM::TruncOp::create(rewriter, loc, wait.getType(), hasPassed)});
  }

  //===--------------------------------------------------------------------===//
  // TMA and tensor cores
  //===--------------------------------------------------------------------===//

  Value count(ValueRange values) {
    return calls.i32(static_cast<int64_t>(values.size()));
  }

  LogicalResult emulate(NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp copy) {
    if (copy.getPredicate() || copy.getMode() != NVVM::TMALoadMode::TILE)
      return failure();
    return become("twemuTmaLoad",
                  {copy.getTmaDescriptor(), calls.spill(copy.getCoordinates()),
                   count(copy.getCoordinates()), toI32(copy.getDstMem()),
                   toI32(copy.getMbar()), toI32(copy.getMulticastMask())});
  }
  LogicalResult emulate(NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp copy) {
    if (copy.getPredicate() || copy.getMode() != NVVM::TMAStoreMode::TILE)
      return failure();
    return become("twemuTmaStore",
                  {copy.getTmaDescriptor(), calls.spill(copy.getCoordinates()),
                   count(copy.getCoordinates()), toI32(copy.getSrcMem())});
  }
  LogicalResult emulate(NVVM::CpAsyncBulkWaitGroupOp wait) {
    return become("twemuBulkWait", {calls.i32(wait.getGroup()),
                                    calls.i32(wait.getRead().value_or(false))});
  }

  LogicalResult emulate(NVVM::StMatrixOp store) {
    if (store.getEltType() != NVVM::LdStMatrixEltType::B16)
      return failure();
    return become("twemuStoreMatrix",
                  {toI32(store.getPtr()), calls.spill(store.getSources()),
                   count(store.getSources()),
                   calls.i32(store.getLayout() == NVVM::MMALayout::col)});
  }

  LogicalResult emulate(twnv::WgmmaOp wgmma) {
    Value registers = calls.allocate(wgmma.getType());
    LLVM::StoreOp::create(rewriter, loc, wgmma.getAcc(), registers);
    int64_t flags = (wgmma.getElementType().isBF16() ? kBfloat16 : 0) |
                    (wgmma.getElementType().isFloat(8) ? kE4m3 : 0) |
                    (wgmma.getTransposeA() ? kTransposeA : 0) |
                    (wgmma.getTransposeB() ? kTransposeB : 0);
    if (isa<VectorType>(wgmma.getA().getType()))
      flags |= kRegisterA;
    call("twemuWgmma", {calls.spill(wgmma.getA()), wgmma.getB(), registers,
                        calls.i32(2 * wgmma.getType().getNumElements()),
                        toI32(wgmma.getAccumulate()), calls.i32(flags)});
    return replace(
        {LLVM::LoadOp::create(rewriter, loc, wgmma.getType(), registers)});
  }
  LogicalResult emulate(NVVM::WgmmaWaitGroupSyncOp wait) {
    return become("twemuWgmmaWait", calls.i32(wait.getGroupAttr().getInt()));
  }
  LogicalResult emulate(twnv::WgmmaWaitOp wait) {
    call("twemuWgmmaWait", calls.i32(wait.getInFlight()));
    return replace({wait.getAcc()});
  }
  LogicalResult emulate(twnv::Exp2Op exp2) {
    return replace({LLVM::Exp2Op::create(rewriter, loc, exp2.getOperand())});
  }

  LogicalResult emulate(twnv::PinOp pin) { return replace({pin.getValue()}); }

  RewriterBase &rewriter;
  Operation *op;
  Location loc;
  CallBuilder calls;
  const SharedVariables &shared;
  Type i32;
};
} // namespace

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
    shared.addresses[global.getSymName()] = static_cast<int64_t>(end);
    end += bytes;
  }
  shared.dynamicStart =
      static_cast<int64_t>(llvm::alignTo(end, SharedLayout::kAlignment));
  return shared;
}

/// Adds the function that the emulator starts each thread in.
static void addEntryPoint(OpBuilder &builder, LLVM::LLVMFuncOp kernel,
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
  calls.call("twemuEnter", {calls.string(calls.describeLocation()),
                            calls.i32(shared.dynamicStart - kSharedStart)});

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
    kernel.removeArgAttr(index, NVVM::NVVMDialect::getGridConstantAttrName());
  LLVM::CallOp::create(builder, loc, kernel, arguments)
      .setArgAttrsAttr(kernel.getArgAttrsAttr());
  LLVM::ReturnOp::create(builder, loc, ValueRange());

  // What is left is an ordinary function. `gpu.launch_func` needs the marker.
  kernel->setDiscardableAttrs(
      {{gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr()}});
}

namespace {
struct ConvertNVVMToEmulatorPass
    : tw::impl::ConvertNVVMToEmulatorPassBase<ConvertNVVMToEmulatorPass> {
  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    auto globals = llvm::filter_to_vector(
        module.getOps<LLVM::GlobalOp>(), [](LLVM::GlobalOp global) {
          return global.getAddrSpace() ==
                 static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared);
        });
    SharedVariables shared = placeSharedVariables(globals);
    // More than any GPU has.
    constexpr int64_t kMaxSharedBytes = 1 << 20;
    if (shared.dynamicStart > kMaxSharedBytes) {
      module.emitError("the variables in shared memory need more than 1 MiB");
      return signalPassFailure();
    }

    SmallVector<Operation *> ops;
    module.getBody()->walk<WalkOrder::PreOrder>(
        [&](Operation *op) { ops.push_back(op); });
    for (LLVM::LLVMFuncOp function :
         llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>()))
      trackProducts(function);
    IRRewriter rewriter(&getContext());
    for (Operation *op : ops)
      if (failed(OpEmulator(rewriter, op, shared).run())) {
        op->emitOpError("is not supported by the emulator; run it on a GPU");
        return signalPassFailure();
      }

    for (LLVM::GlobalOp global : globals)
      rewriter.eraseOp(global);
    for (LLVM::LLVMFuncOp function :
         llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>()))
      if (function->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName()))
        addEntryPoint(rewriter, function, shared);
    module.removeTargetsAttr();
  }
};
} // namespace
