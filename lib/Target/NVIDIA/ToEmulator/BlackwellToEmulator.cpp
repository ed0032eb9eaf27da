//===- BlackwellToEmulator.cpp - Blackwell's own ops as calls -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The functions called here are declared in ABI/Emulator.h.

#include "BlackwellToEmulator.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tw;
using namespace tilework::emulator;

static std::optional<TensorShape> getShape(NVVM::Tcgen05LdStShape shape) {
  switch (shape) {
  case NVVM::Tcgen05LdStShape::SHAPE_32X32B:
    return TensorShape::Lanes32Bits32;
  case NVVM::Tcgen05LdStShape::SHAPE_16X128B:
    return TensorShape::Lanes16Bits128;
  case NVVM::Tcgen05LdStShape::SHAPE_16X256B:
    return TensorShape::Lanes16Bits256;
  default:
    return std::nullopt;
  }
}

static bool isGeneric(Value pointer) {
  return cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() == 0;
}

namespace {
class BlackwellEmulator : public OpEmulator {
public:
  using OpEmulator::OpEmulator;

  std::optional<LogicalResult> run() {
    return llvm::TypeSwitch<Operation *, std::optional<LogicalResult>>(op)
        .Case<NVVM::ClusterLaunchControlQueryCancelOp,
              NVVM::ClusterLaunchControlTryCancelOp, NVVM::Tcgen05AllocOp,
              NVVM::Tcgen05CommitOp, NVVM::Tcgen05DeallocOp,
              NVVM::Tcgen05FenceOp, NVVM::Tcgen05LdOp, NVVM::Tcgen05MMAOp,
              NVVM::Tcgen05RelinquishAllocPermitOp, NVVM::Tcgen05StOp,
              NVVM::Tcgen05WaitOp>([&](auto typed) { return emulate(typed); })
        .Case([&](LLVM::LoadOp load) { return narrowAddress(load); })
        .Default(std::nullopt);
  }

private:
  Value getFlags(NVVM::CTAGroupKind group, int64_t others = 0) {
    return calls.i32((group == NVVM::CTAGroupKind::CTA_2 ? kPair : 0) | others);
  }

  //===--------------------------------------------------------------------===//
  // Tensor memory
  //===--------------------------------------------------------------------===//

  /// An address in tensor memory has 32 bits, unlike the host's pointers.
  std::optional<LogicalResult> narrowAddress(LLVM::LoadOp load) {
    auto pointer = dyn_cast<LLVM::LLVMPointerType>(load.getType());
    if (!pointer || pointer.getAddressSpace() != NVVM::NVVMMemorySpace::Tensor)
      return std::nullopt;
    auto word = LLVM::LoadOp::create(rewriter, loc, i32, load.getAddr());
    rewriter.replaceOpWithNewOp<LLVM::IntToPtrOp>(load, pointer, Value(word));
    return BlackwellEmulator(rewriter, word, shared).emulatePortableOp();
  }

  LogicalResult emulate(NVVM::Tcgen05AllocOp alloc) {
    if (isGeneric(alloc.getAddr()))
      return failure();
    return become(
        "twemuTensorAllocate",
        {toI32(alloc.getAddr()), alloc.getNCols(), getFlags(alloc.getGroup())});
  }

  LogicalResult emulate(NVVM::Tcgen05DeallocOp dealloc) {
    return become("twemuTensorFree",
                  {toI32(dealloc.getTaddr()), dealloc.getNCols(),
                   getFlags(dealloc.getGroup())});
  }

  LogicalResult emulate(NVVM::Tcgen05RelinquishAllocPermitOp relinquish) {
    return become("twemuTensorRelinquish", getFlags(relinquish.getGroup()));
  }

  /// Emits a load or a store of the `type` at `registers`.
  LogicalResult transfer(StringRef name, Value address, Value registers,
                         Type type, NVVM::Tcgen05LdStShape given) {
    std::optional<TensorShape> shape = getShape(given);
    auto vector = dyn_cast<VectorType>(type);
    int64_t count = vector ? vector.getNumElements() : 1;
    if (!shape || (shape == TensorShape::Lanes16Bits128 && count < 2) ||
        (shape == TensorShape::Lanes16Bits256 && count < 4))
      return failure();
    call(name, {toI32(address), registers, calls.i32(count),
                calls.i32(static_cast<int64_t>(*shape))});
    return success();
  }

  LogicalResult emulate(NVVM::Tcgen05LdOp load) {
    Value registers = calls.allocate(load.getType());
    if (load.getPack() ||
        failed(transfer("twemuTensorLoad", load.getTmemAddr(), registers,
                        load.getType(), load.getShape())))
      return failure();
    return replace(
        {LLVM::LoadOp::create(rewriter, loc, load.getType(), registers)});
  }

  LogicalResult emulate(NVVM::Tcgen05StOp store) {
    if (store.getUnpack() ||
        failed(transfer("twemuTensorStore", store.getTmemAddr(),
                        calls.spill(store.getVal()), store.getVal().getType(),
                        store.getShape())))
      return failure();
    return replace({});
  }

  LogicalResult emulate(NVVM::Tcgen05WaitOp wait) {
    return become("twemuTensorWait",
                  calls.i32(wait.getKind() == NVVM::Tcgen05WaitKind::STORE));
  }

  LogicalResult emulate(NVVM::Tcgen05FenceOp fence) {
    return become("twemuTensorFence",
                  calls.i32(fence.getKind() ==
                            NVVM::Tcgen05FenceKind::AFTER_THREAD_SYNC));
  }

  //===--------------------------------------------------------------------===//
  // MMAs
  //===--------------------------------------------------------------------===//

  LogicalResult emulate(NVVM::Tcgen05MMAOp mma) {
    bool isNarrow = mma.getKind() == NVVM::Tcgen05MMAKind::F8F6F4;
    if ((!isNarrow && mma.getKind() != NVVM::Tcgen05MMAKind::F16) ||
        mma.getCollectorOp() != NVVM::Tcgen05MMACollectorOp::DISCARD ||
        mma.getAShift() || mma.getScaleInputD() || mma.getDisableOutputLane())
      return failure();
    Value a = mma.getMatrixA();
    bool isInTensorMemory = isa<LLVM::LLVMPointerType>(a.getType());
    return become(
        "twemuTensorMma",
        {toI32(mma.getMatrixD()), isInTensorMemory ? toAddress(a) : a,
         mma.getMatrixB(), mma.getIdesc(), toI32(mma.getEnableInputD()),
         getFlags(mma.getCtaGroup(), (isNarrow ? kKindF8f6f4 : 0) |
                                         (isInTensorMemory ? kTensorA : 0))});
  }

  LogicalResult emulate(NVVM::Tcgen05CommitOp commit) {
    if (isGeneric(commit.getAddr()))
      return failure();
    Value mask = commit.getMulticastMask();
    return become("twemuTensorCommit",
                  {toI32(commit.getAddr()), toI32(mask),
                   getFlags(commit.getGroup(), mask ? kHasMask : 0)});
  }

  //===--------------------------------------------------------------------===//
  // Cluster launch control
  //===--------------------------------------------------------------------===//

  LogicalResult emulate(NVVM::ClusterLaunchControlTryCancelOp cancel) {
    return become("twemuTryCancel",
                  {toI32(cancel.getSmemAddress()), toI32(cancel.getMbarrier()),
                   calls.i32(cancel.getMulticast())});
  }

  LogicalResult emulate(NVVM::ClusterLaunchControlQueryCancelOp query) {
    using Query = NVVM::ClusterLaunchControlQueryType;
    Value answer = calls.spill(query.getTryCancelResponse());
    if (query.getQueryType() == Query::IS_CANCELED)
      return replace(
          {LLVM::TruncOp::create(rewriter, loc, query.getType(),
                                 call("twemuIsCanceled", answer, i32))});
    int64_t dim = static_cast<int64_t>(query.getQueryType()) -
                  static_cast<int64_t>(Query::GET_FIRST_CTA_ID_X);
    return replace(call("twemuGetCanceled", {answer, calls.i32(dim)}, i32));
  }
};
} // namespace

std::optional<LogicalResult>
tw::emulateBlackwellOp(RewriterBase &rewriter, Operation *op,
                       const SharedVariables &shared) {
  return BlackwellEmulator(rewriter, op, shared).run();
}
