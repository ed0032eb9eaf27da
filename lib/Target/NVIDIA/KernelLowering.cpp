//===- KernelLowering.cpp - What the patterns for one kernel share --------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelLowering.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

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

void NVVMBuilder::onElectedThread(function_ref<void()> emit) {
  ifThen(wrap(create<NVVM::ElectSyncOp>(getOpBuilder().getI1Type(), Value())),
         emit);
}

void NVVMBuilder::syncWarp() { create<NVVM::SyncWarpOp>(i32(-1)); }

Int NVVMBuilder::broadcast(Int value) {
  Value operands[] = {i32(-1), value, i32(0), i32(kWarpSize - 1)};
  return wrap(create<NVVM::ShflOp>(value.getType(), operands[0], operands[1],
                                   operands[2], operands[3],
                                   NVVM::ShflKind::idx, nullptr));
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

Value NVVMBuilder::createVariable() {
  Value variable =
      create<LLVM::AllocaOp>(getOpBuilder().getType<LLVM::LLVMPointerType>(),
                             getOpBuilder().getI32Type(), i32(1));
  write(variable, i32(0));
  return variable;
}

Int NVVMBuilder::read(Value variable) {
  return wrap(create<LLVM::LoadOp>(getOpBuilder().getI32Type(), variable));
}

void NVVMBuilder::write(Value variable, Int value) {
  create<LLVM::StoreOp>(value, variable);
}
