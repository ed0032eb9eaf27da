//===- SharedWord.cpp - Words for a whole CTA -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SharedWord.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tilework/Dialect/TW/IR/TW.h"

using namespace mlir;

Value tw::allocateSharedWords(OpBuilder &builder, Location loc, int64_t words) {
  auto space =
      builder.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
  return allocateShared(
      builder, loc,
      MemRefType::get(words, builder.getI32Type(), AffineMap(), space));
}

Value tw::allocateShared(OpBuilder &builder, Location loc, MemRefType type) {
  Region *region = builder.getBlock()->getParent();
  if (auto launch = region->getParentOfType<gpu::LaunchOp>())
    return launch.addWorkgroupAttribution(type, loc);
  if (auto function = region->getParentOfType<gpu::GPUFuncOp>())
    return function.addWorkgroupAttribution(type, loc);
  auto kernel = region->getParentOfType<KernelOp>();
  if (!kernel)
    return {};
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(kernel.getBody());
  return memref::AllocaOp::create(builder, loc, type);
}
