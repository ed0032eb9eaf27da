//===- NVVMToEmulator.cpp - Device instructions as emulator calls ---------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The functions called here are declared in ABI/Emulator.h.

#include "tilework/Target/NVIDIA/Passes.h"

#include "ABI/Emulator.h"
#include "BlackwellToEmulator.h"
#include "MmaTracking.h"
#include "Target/Common/OpEmulator.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "tilework/Dialect/TWNV/TWNV.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
#define GEN_PASS_DEF_CONVERTNVVMTOEMULATORPASS
#include "tilework/Target/NVIDIA/Passes.h.inc"
} // namespace mlir::tw

using namespace mlir;
using namespace mlir::tw;
using namespace tilework::emulator;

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

namespace {
class NVVMEmulator : public OpEmulator {
public:
  using OpEmulator::OpEmulator;

  LogicalResult run() {
    if (std::optional<int64_t> special = getSpecialRegister(op))
      return replace(call("twemuReadRegister", {calls.i32(*special)}, i32));
    if (std::optional<LogicalResult> result =
            emulateBlackwellOp(rewriter, op, shared))
      return *result;
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case<LLVM::CallOp, NVVM::CpAsyncOp, NVVM::CpAsyncMBarrierArriveOp,
              NVVM::CpAsyncWaitGroupOp, NVVM::LdMatrixOp,
              NVVM::MBarrierTestWaitOp, NVVM::MmaOp, twnv::PollOp,
              NVVM::BarrierOp, NVVM::FenceProxyOp, NVVM::MBarrierTryWaitOp,
              NVVM::MembarOp, NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp,
              NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp,
              NVVM::CpAsyncBulkWaitGroupOp, NVVM::ElectSyncOp, NVVM::MapaOp,
              NVVM::MBarrierArriveExpectTxOp, NVVM::MBarrierArriveOp,
              NVVM::MBarrierInitOp, NVVM::MBarrierTryWaitParityOp, NVVM::ShflOp,
              NVVM::StMatrixOp, NVVM::SyncWarpOp, NVVM::WgmmaWaitGroupSyncOp,
              twnv::BarrierOp, twnv::CopyOp, twnv::Exp2Op, twnv::IncrementOp,
              twnv::PinOp, twnv::SharedBaseOp, twnv::ApproxOp,
              NVVM::CpAsyncBulkTensorReduceOp, twnv::WgmmaOp,
              twnv::WgmmaWaitOp>([&](auto typed) { return emulate(typed); })
        .Case(
            [&](NVVM::Barrier0Op) { return sync(calls.i32(0), calls.i32(0)); })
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
        // Launches do not overlap, and registers are free.
        .Case<NVVM::CpAsyncBulkTensorPrefetchOp, NVVM::GriddepcontrolOp,
              NVVM::PrefetchOp, NVVM::SetMaxRegisterOp, twnv::CutOp>(
            [&](auto) { return replace({}); })
        .Case([&](NVVM::CpAsyncCommitGroupOp) {
          return become("twemuCopyCommit", {});
        })
        .Default([&](Operation *) { return emulatePortableOp(); });
  }

private:
  LogicalResult emulate(twnv::IncrementOp increment) {
    auto atomic = rewriter.replaceOpWithNewOp<LLVM::AtomicRMWOp>(
        op, LLVM::AtomicBinOp::uinc_wrap, increment.getCounter(),
        increment.getLast(), LLVM::AtomicOrdering::acq_rel);
    return NVVMEmulator(rewriter, atomic, shared)
        .checkAccess(atomic.getPtrMutable(), i32, std::nullopt,
                     kRead | kWrite | kAtomic | kAcquire | kRelease);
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

  LogicalResult emulate(twnv::SharedBaseOp) {
    return replace(locateShared(shared.dynamicStart));
  }

  LogicalResult emulate(LLVM::CallOp other) {
    if (other.getCallee() == "vprintf")
      return replace(call("twemuPrintf", other.getArgOperands(), i32));
    if (other.getCallee() == "__assertfail")
      return become("twemuAssert",
                    {calls.i32(0), other.getArgOperands().front()});
    return emulatePortableOp();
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
    return sync(toI32(barrier.getBarrierId()),
                toI32(barrier.getNumberOfThreads()));
  }

  LogicalResult emulate(twnv::BarrierOp barrier) {
    return sync(barrier.getId(), calls.i32(barrier.getThreads()),
                barrier.getVote());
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
    return waitForPhase(wait.getAddr(), wait.getPhase());
  }

  LogicalResult emulate(twnv::PollOp poll) {
    return waitForPhase(poll.getBarrier(), poll.getParity());
  }

  LogicalResult waitForPhase(Value barrier, Value parity) {
    StringAttr awaited = getAwaited(op);
    return become("twemuMbarrierWait",
                  {toI32(barrier), parity,
                   calls.string(awaited ? awaited.getValue() : "an mbarrier")});
  }
  LogicalResult emulate(NVVM::MBarrierTryWaitOp wait) {
    return testPhase(wait.getAddr(), wait.getStateOrPhase());
  }

  LogicalResult emulate(NVVM::MBarrierTestWaitOp wait) {
    return testPhase(wait.getAddr(), wait.getStateOrPhase());
  }

  LogicalResult testPhase(Value barrier, Value parity) {
    if (parity.getType() != i32)
      return failure();
    Value hasPassed = call("twemuMbarrierTry", {toI32(barrier), parity}, i32);
    return replace({LLVM::TruncOp::create(rewriter, loc, rewriter.getI1Type(),
                                          hasPassed)});
  }

  //===--------------------------------------------------------------------===//
  // Copies and tensor cores
  //===--------------------------------------------------------------------===//

  LogicalResult emulate(NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp copy) {
    if (copy.getPredicate() || copy.getMode() != NVVM::TMALoadMode::TILE)
      return failure();
    return become("twemuTmaLoad",
                  {copy.getTmaDescriptor(), calls.spill(copy.getCoordinates()),
                   count(copy.getCoordinates()), toI32(copy.getDstMem()),
                   toI32(copy.getMbar()), toI32(copy.getMulticastMask()),
                   calls.i32(copy.getGroup() == NVVM::CTAGroupKind::CTA_2)});
  }
  LogicalResult emulate(NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp copy) {
    if (copy.getPredicate() || copy.getMode() != NVVM::TMAStoreMode::TILE)
      return failure();
    return become("twemuTmaStore",
                  {copy.getTmaDescriptor(), calls.spill(copy.getCoordinates()),
                   count(copy.getCoordinates()), toI32(copy.getSrcMem()),
                   /*adds=*/calls.i32(0)});
  }
  LogicalResult emulate(NVVM::CpAsyncBulkTensorReduceOp sum) {
    if (sum.getRedKind() != NVVM::TMAReduxKind::ADD ||
        sum.getMode() != NVVM::TMAStoreMode::TILE)
      return failure();
    return become("twemuTmaStore",
                  {sum.getTmaDescriptor(), calls.spill(sum.getCoordinates()),
                   count(sum.getCoordinates()), toI32(sum.getSrcMem()),
                   /*adds=*/calls.i32(1)});
  }
  LogicalResult emulate(NVVM::CpAsyncBulkWaitGroupOp wait) {
    return become("twemuBulkWait", {calls.i32(wait.getGroup()),
                                    calls.i32(wait.getRead().value_or(false))});
  }

  LogicalResult emulate(NVVM::CpAsyncOp copy) {
    return become("twemuCopy", {toI32(copy.getDst()), toAddress(copy.getSrc()),
                                calls.i32(copy.getSize()),
                                toI32(copy.getCpSize(), copy.getSize())});
  }

  LogicalResult emulate(NVVM::CpAsyncMBarrierArriveOp arrive) {
    return become("twemuCopyArrive",
                  {toI32(arrive.getAddr()), calls.i32(arrive.getNoinc())});
  }

  LogicalResult emulate(NVVM::CpAsyncWaitGroupOp wait) {
    return become("twemuCopyWait", calls.i32(wait.getN()));
  }

  LogicalResult emulate(NVVM::LdMatrixOp load) {
    if (load.getEltType() != NVVM::LdStMatrixEltType::B16)
      return failure();
    Value matrices = calls.allocate(load.getType());
    call("twemuLoadMatrix",
         {toI32(load.getPtr()), matrices, calls.i32(load.getNum()),
          calls.i32(load.getLayout() == NVVM::MMALayout::col)});
    return replace(
        {LLVM::LoadOp::create(rewriter, loc, load.getType(), matrices)});
  }

  LogicalResult emulate(NVVM::MmaOp mma) {
    std::optional<NVVM::MMATypes> type = mma.getMultiplicandAPtxType();
    bool isBfloat16 = type == NVVM::MMATypes::bf16;
    if ((!isBfloat16 && type != NVVM::MMATypes::f16) ||
        mma.getShape() != rewriter.getAttr<NVVM::MMAShapeAttr>(16, 8, 16) ||
        mma.accumPtxType() != NVVM::MMATypes::f32 ||
        mma.resultPtxType() != NVVM::MMATypes::f32)
      return failure();
    Value sums = calls.spill(mma.getOperandC());
    call("twemuMma",
         {calls.spill(mma.getOperandA()), calls.spill(mma.getOperandB()), sums,
          calls.i32(isBfloat16 ? kBfloat16 : 0)});
    return replace({LLVM::LoadOp::create(rewriter, loc, mma.getType(), sums)});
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

  LogicalResult emulate(twnv::ApproxOp approx) {
    Value x = approx.getOperand();
    StringRef name = approx.getFunction();
    if (name == "rsqrt") {
      Value one =
          LLVM::ConstantOp::create(rewriter, loc, rewriter.getF32FloatAttr(1));
      return replace({LLVM::FDivOp::create(
          rewriter, loc, one, LLVM::SqrtOp::create(rewriter, loc, x))});
    }
    StringAttr intrinsic =
        rewriter.getStringAttr("llvm.intr." + (name == "lg2" ? "log2" : name));
    return replace(
        rewriter.create(loc, intrinsic, x, x.getType())->getResults());
  }

  LogicalResult emulate(twnv::CopyOp copy) {
    return replace({copy.getValue()});
  }

  LogicalResult emulate(twnv::PinOp pin) { return replace({pin.getValue()}); }
};
} // namespace

namespace {
struct ConvertNVVMToEmulatorPass
    : tw::impl::ConvertNVVMToEmulatorPassBase<ConvertNVVMToEmulatorPass> {
  void runOnOperation() override {
    if (failed(convertToEmulator<NVVMEmulator>(getOperation(), trackMmas)))
      signalPassFailure();
  }
};
} // namespace
