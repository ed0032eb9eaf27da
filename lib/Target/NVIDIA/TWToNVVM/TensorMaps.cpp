//===- TensorMaps.cpp - TMA descriptors of a kernel's arguments -----------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMaps.h"

#include "tilework/ABI/Runtime.h"
#include "tilework/Dialect/TWNV/TWNV.h"

using namespace mlir;
using namespace mlir::tw;

static constexpr int64_t kAlignment = tilework::TensorMapSpec::kAlignment;

TensorMaps::Tensor TensorMaps::describe(IntBuilder &builder, Value memref,
                                        bool isStore) {
  const CheckedArray &array = arrays.get(builder, memref);
  Tensor tensor;
  tensor.strides = array.strides;
  SmallVector<Int> sizes = builder.wrap(array.sizes);
  Int isEmpty = builder.wrap(array.isEmpty),
      address = builder.wrap(array.address);
  if (isStore) {
    sizes[0] = sizes[0] - sizes[0] % (kAlignment / getElementBytes(memref));
    isEmpty = isEmpty | (sizes[0] == 0);
  }
  for (Int size : sizes)
    tensor.sizes.push_back(max(size, 1));
  // TMA cannot describe an empty tensor. It gets one element at an address that
  // is never read, because `access` moves every box out of bounds.
  tensor.address = select(!isEmpty, address, tilework::TensorMapSpec::kNowhere);
  tensor.isEmpty = isEmpty;
  return tensor;
}

Value TensorMaps::encode(IntBuilder &builder, Value memref,
                         const Tensor &tensor, int64_t lineBytes,
                         ArrayRef<int64_t> extents, Value lines) {
  SmallVector<int64_t> box = {lineBytes / getElementBytes(memref)};
  llvm::append_range(box, extents);
  box.resize(tensor.sizes.size(), 1);
  return maps.emplace_back(builder.create<twnv::TensorMapOp>(
      builder.getOpBuilder().getType<LLVM::LLVMPointerType>(), tensor.address,
      tensor.sizes, tensor.strides, box, lines, getElementBytes(memref),
      SharedLayout{1, lineBytes}.getSwizzleBytes()));
}

TensorMaps::Edge TensorMaps::getEdge(IntBuilder &builder, Value memref,
                                     SharedLayout box) {
  Tensor &tensor = tensors[/*isStore=*/false][memref];
  OpBuilder::InsertionGuard guard(builder.getOpBuilder());
  builder.getOpBuilder().setInsertionPoint(arrays.getAnchor());
  Int end = builder.wrap(tensor.sizes[1]), lines = (end - 1) % box.lines + 1;
  Value &map = tensor.edgeMaps[{box.lines, box.lineBytes}];
  if (!map)
    map = encode(builder, memref, tensor, box.lineBytes, box.lines, lines);
  Type i32 = builder.getOpBuilder().getI32Type();
  return {map, (end - lines).to(i32), lines.to(i32)};
}

TensorMaps::Access TensorMaps::access(IntBuilder &builder, Value memref,
                                      ValueRange indices, bool isStore,
                                      function_ref<Value(Tensor &)> findMap) {
  auto [entry, isNew] = tensors[isStore].try_emplace(memref);
  Tensor &tensor = entry->second;
  Access result;
  {
    OpBuilder &opBuilder = builder.getOpBuilder();
    OpBuilder::InsertionGuard guard(opBuilder);
    opBuilder.setInsertionPoint(arrays.getAnchor());
    if (isNew)
      tensor = describe(builder, memref, isStore);
    result.map = findMap(tensor);
  }

  for (int64_t dim : listDimsOutwards(memref))
    result.coordinates.push_back(builder.wrap(indices[dim]));
  // Far enough that adding an offset within the tile stays out of bounds, and
  // odd so that no edge takes its place.
  result.coordinates[1] =
      select(builder.wrap(tensor.isEmpty), builder.i32((1 << 30) + 1),
             result.coordinates[1]);
  return result;
}

TensorMaps::Access TensorMaps::access(IntBuilder &builder, Value memref,
                                      ValueRange indices, SharedLayout box,
                                      bool isStore) {
  return access(builder, memref, indices, isStore, [&](Tensor &tensor) {
    Value &map = tensor.maps[{box.lines, box.lineBytes}];
    if (!map)
      map = encode(builder, memref, tensor, box.lineBytes, box.lines, {});
    return map;
  });
}

Int TensorMaps::countRows(IntBuilder &builder, Value memref,
                          InterleavedBox box) {
  if (!box.isClipped || box.rows == 1)
    return builder.i64(box.rows);
  Int rows = builder.wrap(arrays.get(builder, memref).sizes[1]);
  OpBuilder::InsertionGuard guard(builder.getOpBuilder());
  builder.getOpBuilder().setInsertionPoint(arrays.getAnchor());
  return min(max(rows, 1), box.rows);
}

TensorMaps::Access TensorMaps::access(IntBuilder &builder, Value memref,
                                      ValueRange indices, InterleavedBox box,
                                      bool isStore) {
  Access result =
      access(builder, memref, indices, isStore, [&](Tensor &tensor) {
        Value &map = tensor.interleavedMaps[{box.matrices, box.rows,
                                             box.lineBytes, box.isClipped}];
        if (map)
          return map;
        Tensor swapped = tensor;
        std::swap(swapped.sizes[1], swapped.sizes[2]);
        std::swap(swapped.strides[0], swapped.strides[1]);
        Int rows = countRows(builder, memref, box);
        return map = encode(builder, memref, swapped, box.lineBytes,
                            {box.matrices, box.rows},
                            rows.getConstant() ? Value() : rows);
      });
  std::swap(result.coordinates[1], result.coordinates[2]);
  return result;
}
