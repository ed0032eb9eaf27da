//===- TensorMaps.cpp - TMA descriptors of a kernel's arguments -----------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMaps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tilework/Dialect/TWNV/TWNV.h"
#include "tilework/Runtime/HostABI.h"

using namespace mlir;
using namespace mlir::tw;

static constexpr int64_t kAlignment = tilework::TensorMapSpec::kAlignment;

/// Returns the dimensions from the contiguous one outwards.
static SmallVector<int64_t> getTmaOrder(MemRefType type) {
  auto order = llvm::to_vector(llvm::reverse(llvm::seq(type.getRank())));
  if (getContiguousDim(type) == 0U)
    std::swap(order[0], order[1]);
  return order;
}

static int64_t getElementBytes(Value memref) {
  return cast<MemRefType>(memref.getType()).getElementTypeBitWidth() / 8;
}

TensorMaps::Tensor TensorMaps::describe(IntBuilder &builder, Value memref,
                                        bool isStore) {
  auto type = cast<MemRefType>(memref.getType());
  StringRef name = cast<KernelOp>(anchor->getParentOp())
                       .getArgumentName(memref)
                       .value_or("");
  auto require = [&](Int condition, const Twine &message,
                     ArrayRef<Int> values) {
    builder.create<RequireOp>(condition, message.str(), toValues(values));
  };
  auto metadata = builder.create<memref::ExtractStridedMetadataOp>(memref);
  SmallVector<int64_t> order = getTmaOrder(type);

  Tensor tensor;
  SmallVector<Int> sizes;
  Int isEmpty = builder.i1(false);
  for (int64_t dim : order) {
    Int size =
        sizes.emplace_back(builder.wrap(metadata.getSizes()[dim]).toI64());
    require(size <= std::numeric_limits<int32_t>::max(),
            "dimension " + Twine(dim) + " of " + name +
                " is {}, but TMA needs a size below 2^31",
            size);
    isEmpty = isEmpty | (size == 0);
    tensor.sizes.push_back(max(size, 1));
  }

  Int lineBytes = sizes[0] * getElementBytes(memref);
  for (auto [index, dim] : llvm::enumerate(llvm::drop_begin(order))) {
    // Such a stride is never used, and libraries fill in any value for it.
    Int isUnused = isEmpty | (sizes[index + 1] == 1);
    Int elements = builder.wrap(metadata.getStrides()[dim]).toI64();
    Int bytes = elements * getElementBytes(memref);
    std::string found = ("dimension " + Twine(dim) + " of " + name +
                         " has a stride of {} bytes, but TMA needs ")
                            .str();
    require(isUnused | (bytes % kAlignment == 0),
            found + "a multiple of " + Twine(kAlignment) + " bytes", bytes);
    require(isUnused |
                ((bytes >= lineBytes) &
                 (elements < (int64_t{1} << 40) / getElementBytes(memref))),
            found + "at least the {} contiguous bytes and less than 2^40",
            {bytes, lineBytes});
    tensor.strides.push_back(select(
        isUnused, ceilDiv(max(lineBytes, 1), kAlignment) * kAlignment, bytes));
  }

  Int address = builder.wrap(builder.create<DeviceAddressOp>(memref));
  require(isEmpty | (address % kAlignment == 0),
          name + " starts {} bytes past a multiple of " + Twine(kAlignment) +
              ", but TMA needs an address aligned to " + Twine(kAlignment) +
              " bytes",
          address % kAlignment);
  if (isStore) {
    Int covered = sizes[0] - sizes[0] % (kAlignment / getElementBytes(memref));
    tensor.sizes[0] = max(covered, 1);
    isEmpty = isEmpty | (covered == 0);
  }
  // TMA cannot describe an empty tensor. It gets one element at an address that
  // is never read, because `access` moves every box out of bounds.
  tensor.address = select(!isEmpty, address, kAlignment);
  tensor.isEmpty = isEmpty;
  return tensor;
}

TensorMaps::Access TensorMaps::access(IntBuilder &builder, Value memref,
                                      ValueRange indices, SharedLayout box,
                                      bool isStore) {
  auto [entry, isNew] = tensors[isStore].try_emplace(memref);
  Tensor &tensor = entry->second;
  Access result;
  {
    OpBuilder &opBuilder = builder.getOpBuilder();
    OpBuilder::InsertionGuard guard(opBuilder);
    opBuilder.setInsertionPoint(anchor);
    if (isNew)
      tensor = describe(builder, memref, isStore);
    Value &map = tensor.maps[{box.lines, box.lineBytes}];
    if (!map) {
      SmallVector<int64_t> extents(indices.size(), 1);
      extents[0] = box.lineBytes / getElementBytes(memref);
      extents[1] = box.lines;
      map = maps.emplace_back(builder.create<twnv::TensorMapOp>(
          opBuilder.getType<LLVM::LLVMPointerType>(), tensor.address,
          tensor.sizes, tensor.strides, extents, getElementBytes(memref),
          box.getSwizzleBytes()));
    }
    result.map = map;
  }

  SmallVector<int64_t> order = getTmaOrder(cast<MemRefType>(memref.getType()));
  for (int64_t dim : order)
    result.coordinates.push_back(builder.wrap(indices[dim]));
  // Far enough that adding an offset within the tile stays out of bounds.
  result.coordinates[1] = select(builder.wrap(tensor.isEmpty),
                                 builder.i32(1 << 30), result.coordinates[1]);
  return result;
}
