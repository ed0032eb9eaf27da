//===- NVVMBuilder.cpp - Common instruction sequences ---------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NVVMBuilder.h"

#include "Target/NVIDIA/Transforms/KernelPlan.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tilework/Dialect/TWNV/TWNV.h"

using namespace mlir;
using namespace mlir::tw;

Type NVVMBuilder::getSharedPointerType(bool inCluster) {
  return getOpBuilder().getType<LLVM::LLVMPointerType>(
      static_cast<unsigned>(inCluster ? NVVM::NVVMMemorySpace::SharedCluster
                                      : NVVM::NVVMMemorySpace::Shared));
}

Value NVVMBuilder::sharedPointer(Int address, bool inCluster) {
  return create<LLVM::IntToPtrOp>(getSharedPointerType(inCluster),
                                  Value(address));
}

Value NVVMBuilder::remotePointer(Int address, Int rank) {
  return create<NVVM::MapaOp>(getSharedPointerType(/*inCluster=*/true),
                              sharedPointer(address), rank);
}

void NVVMBuilder::initializeBarrier(Int barrier, int64_t arrivals) {
  Value pointer = sharedPointer(barrier);
  create<NVVM::MBarrierInitOp>(pointer, i32(arrivals), Value());
}

void NVVMBuilder::arrive(Int barrier) {
  create<NVVM::MBarrierArriveOp>(getOpBuilder().getI64Type(),
                                 sharedPointer(barrier), Value());
}

void NVVMBuilder::arriveRemotely(Int barrier, Int rank) {
  create<NVVM::MBarrierArriveOp>(Type(), remotePointer(barrier, rank), Value());
}

void NVVMBuilder::arriveInCluster(Int barrier, Int rank) {
  create<NVVM::MBarrierArriveOp>(Type(), remotePointer(barrier, rank), Value(),
                                 NVVM::MemScopeKind::CLUSTER);
}

void NVVMBuilder::waitInCluster(Int barrier, Int parity, const Twine &awaited) {
  auto poll = create<twnv::PollOp>(barrier, parity, /*nanoseconds=*/0);
  twnv::TWNVDialect::InClusterAttrHelper(poll.getContext())
      .setAttr(poll, getOpBuilder().getUnitAttr());
  setAwaited(poll, awaited);
}

void NVVMBuilder::onElectedThread(function_ref<void()> emit) {
  ifThen(wrap(create<NVVM::ElectSyncOp>(getOpBuilder().getI1Type(), Value())),
         emit);
}

void NVVMBuilder::syncWarp() { create<NVVM::SyncWarpOp>(i32(-1)); }

Int NVVMBuilder::makeOpaque(Int value) {
  Value bits = create<LLVM::BitcastOp>(
      VectorType::get(1, getOpBuilder().getF32Type()), Value(value));
  return wrap(
      create<LLVM::BitcastOp>(value.getType(), create<twnv::PinOp>(bits)));
}

void NVVMBuilder::fenceSharedProxy() {
  create<NVVM::FenceProxyOp>(NVVM::ProxyKind::async_shared,
                             getOpBuilder().getAttr<NVVM::SharedSpaceAttr>(
                                 NVVM::SharedSpace::shared_cta));
}

void NVVMBuilder::fenceGlobalProxy() {
  create<NVVM::FenceProxyOp>(NVVM::ProxyKind::async_global, nullptr);
}

Int NVVMBuilder::broadcast(Int value) { return shuffle(value, i32(0)); }

Int NVVMBuilder::shuffle(Int value, Int lane) {
  Value operands[] = {i32(-1), value, lane, i32(kWarpSize - 1)};
  return wrap(create<NVVM::ShflOp>(value.getType(), operands[0], operands[1],
                                   operands[2], operands[3],
                                   NVVM::ShflKind::idx, nullptr));
}

static NVVM::MMALayout getMatrixLayout(bool transposes) {
  return transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row;
}

SmallVector<Value> NVVMBuilder::loadMatrices(Value pointer, int64_t count,
                                             bool transposes) {
  OpBuilder &builder = getOpBuilder();
  Value matrices = create<NVVM::LdMatrixOp>(
      LLVM::LLVMStructType::getLiteral(
          builder.getContext(), SmallVector<Type>(count, builder.getI32Type())),
      pointer, count, getMatrixLayout(transposes),
      builder.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
      NVVM::LdStMatrixEltType::B16);
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t index) -> Value {
    return create<LLVM::ExtractValueOp>(matrices, index);
  });
}

void NVVMBuilder::storeMatrices(Value pointer, ValueRange words,
                                bool transposes) {
  create<NVVM::StMatrixOp>(
      pointer, words, getMatrixLayout(transposes),
      getOpBuilder().getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
      NVVM::LdStMatrixEltType::B16);
}

SmallVector<Value> NVVMBuilder::unpack(Value tile, Type type) {
  VectorType share = getShareType(tile.getType());
  Value words = create<vector::BitCastOp>(
      VectorType::get(
          share.getNumElements() * share.getElementTypeBitWidth() / 32, type),
      create<ToVectorOp>(share, tile));
  return create<vector::ToElementsOp>(words).getElements();
}

void NVVMBuilder::copyAsync(Int destination, Int source, int64_t bytes,
                            Int valid) {
  Value to = sharedPointer(destination);
  Value from = create<LLVM::IntToPtrOp>(
      getOpBuilder().getType<LLVM::LLVMPointerType>(
          static_cast<unsigned>(NVVM::NVVMMemorySpace::Global)),
      Value(source));
  // Only whole chunks can bypass L1.
  create<NVVM::CpAsyncOp>(to, from, bytes,
                          bytes == SharedLayout::kChunkBytes
                              ? NVVM::LoadCacheModifierKind::CG
                              : NVVM::LoadCacheModifierKind::CA,
                          valid);
}

void NVVMBuilder::forLoop(Int begin, Int end, int64_t step,
                          function_ref<void(Int)> emitBody) {
  auto loop = create<scf::ForOp>(begin, end, constant(step, begin.getType()));
  OpBuilder &builder = getOpBuilder();
  MLIRContext *context = builder.getContext();
  auto noUnrolling = LLVM::LoopUnrollAttr::get(
      context, builder.getBoolAttr(true), {}, {}, {}, {}, {}, {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       context, {}, {}, {}, noUnrolling, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  emitBody(wrap(loop.getInductionVar()));
}

Value NVVMBuilder::createVariable(Type type) {
  type = type ? type : getOpBuilder().getI32Type();
  Value variable;
  {
    // LLVM keeps it in a register only if no control flow comes before it.
    OpBuilder::InsertionGuard guard(getOpBuilder());
    Block *block = getOpBuilder().getBlock();
    getOpBuilder().setInsertionPoint(
        block,
        std::find_if(block->begin(), getOpBuilder().getInsertionPoint(),
                     [](Operation &op) { return op.getNumRegions() != 0; }));
    variable = create<LLVM::AllocaOp>(
        getOpBuilder().getType<LLVM::LLVMPointerType>(), type, i32(1));
  }
  write(variable, create<LLVM::ZeroOp>(type));
  return variable;
}

Int NVVMBuilder::read(Value variable) {
  return wrap(create<LLVM::LoadOp>(
      variable.getDefiningOp<LLVM::AllocaOp>().getElemType(), variable));
}

void NVVMBuilder::write(Value variable, Value value) {
  create<LLVM::StoreOp>(value, variable);
}
