//===- Signature.cpp - How to call a kernel -------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework/Compiler/Signature.h"

#include "tilework/Dialect/TW/IR/TW.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

int64_t tw::getStorageBytes(Type scalar) {
  if (scalar.isIndex())
    return sizeof(int64_t);
  return static_cast<int64_t>(
      llvm::PowerOf2Ceil(llvm::divideCeil(scalar.getIntOrFloatBitWidth(), 8)));
}

/// Returns true unless every use of the memref, and of its views, only reads.
static bool mayBeWritten(Value memref) {
  return llvm::any_of(memref.getUsers(), [&](Operation *user) {
    if (isa<HostOpInterface>(user))
      return false;
    if (!isa<MemoryEffectOpInterface>(user) ||
        hasEffect<MemoryEffects::Write>(user, memref))
      return true;
    return llvm::any_of(user->getResults(), [](Value view) {
      return isa<BaseMemRefType>(view.getType()) && mayBeWritten(view);
    });
  });
}

Signature::Signature(KernelOp kernel) : name(kernel.getName()) {
  for (BlockArgument argument : kernel.getArguments())
    arguments.push_back(
        {kernel.getArgumentName(argument).value_or("").str(),
         argument.getType(), "",
         isa<MemRefType>(argument.getType()) && mayBeWritten(argument),
         isa<MemRefType>(argument.getType()) && argument.use_empty()});
  for (MatchDimsOp match : kernel.getOps<MatchDimsOp>())
    for (auto [labels, memref] :
         llvm::zip_equal(match.getLabels(), match.getMemrefs()))
      arguments[cast<BlockArgument>(memref).getArgNumber()].labels = labels;
}

static Status packMemRef(const std::string &name, MemRefType type,
                         const ArgumentValue &value,
                         SmallVectorImpl<int64_t> &fields) {
  size_t rank = type.getRank();
  if (value.sizes.size() != rank)
    return Status::invalid(name, " has ", value.sizes.size(),
                           " dimensions, but needs ", rank);
  auto [strides, offset] = type.getStridesAndOffset();
  bool isEmpty = llvm::is_contained(value.sizes, 0);
  // An identity layout says more than its dynamic strides do.
  int64_t packedStride = 1;
  for (size_t dim : llvm::reverse(llvm::seq(rank))) {
    int64_t size = value.sizes[dim];
    if (size < 0 || (!type.isDynamicDim(dim) && size != type.getDimSize(dim)))
      return Status::invalid(
          "dimension ", dim, " of ", name, " is ", size, ", but must be ",
          size < 0 ? "0 or more" : std::to_string(type.getDimSize(dim)));
    if (type.getLayout().isIdentity())
      strides[dim] = std::exchange(packedStride, packedStride * size);
    if (ShapedType::isDynamic(strides[dim]))
      strides[dim] = value.strides[dim];
    if (strides[dim] != value.strides[dim] && size > 1 && !isEmpty)
      return Status::invalid("dimension ", dim, " of ", name,
                             " has the stride ", value.strides[dim],
                             ", but the kernel needs ", strides[dim]);
  }

  int64_t elementBytes = getStorageBytes(type.getElementType());
  auto address = reinterpret_cast<int64_t>(value.data);
  if (address % elementBytes != 0)
    return Status::invalid(name, " is not aligned to its ", elementBytes,
                           "-byte elements");
  offset = ShapedType::isDynamic(offset) ? 0 : offset;
  fields.append(2, address - offset * elementBytes);
  fields.push_back(offset);
  llvm::append_range(fields, value.sizes);
  llvm::append_range(fields, strides);
  return {};
}

Status Signature::pack(ArrayRef<ArgumentValue> values,
                       SmallVectorImpl<int64_t> &fields,
                       SmallVectorImpl<void *> &pointers) const {
  if (values.size() != arguments.size())
    return Status::invalid("@", name, " takes ", arguments.size(),
                           " arguments, but ", values.size(), " are given");
  for (auto [argument, value] : llvm::zip_equal(arguments, values)) {
    if (auto type = dyn_cast<MemRefType>(argument.type))
      TILEWORK_TRY(packMemRef(argument.name, type, value, fields));
    else if (size_t bytes = getStorageBytes(argument.type);
             bytes <= sizeof(int64_t))
      std::memcpy(&fields.emplace_back(), value.data, bytes);
    else
      return Status::invalid(argument.name, " is wider than 64 bits");
  }
  for (int64_t &field : fields)
    pointers.push_back(&field);
  return {};
}
