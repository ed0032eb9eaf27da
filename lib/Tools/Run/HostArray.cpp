//===- HostArray.cpp - An argument of a kernel in host memory -------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostArray.h"

#include "mlir/IR/TypeUtilities.h"
#include "tilework/ABI/Runtime.h"
#include "llvm/ADT/APSInt.h"

#include <unistd.h>

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

static unsigned getBitWidth(Type scalar) {
  return scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth();
}

Status HostArray::allocate(StringRef name, Type type, ArrayRef<int64_t> shape) {
  element = getElementTypeOrSelf(type);
  uint64_t elementBytes = getStorageBytes(element), span = 1;
  if (auto complex = dyn_cast<ComplexType>(element)) {
    element = complex.getElementType();
    parts = 2;
  }
  auto memref = dyn_cast<MemRefType>(type);
  size_t rank = memref ? memref.getRank() : 0;
  if (shape.size() != rank)
    return Status::invalid(name.str(), " has ", shape.size(),
                           " dimensions, but needs ", rank);
  if (getBitWidth(element) > 64)
    return Status::invalid(name.str(), " has elements wider than 64 bits");
  sizes.assign(shape);
  if (memref)
    strides = memref.getStridesAndOffset().first;

  uint64_t padding = !memref || memref.getLayout().isIdentity()
                         ? 1
                         : tilework::TensorMapSpec::kAlignment / elementBytes;
  uint64_t limit =
      sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / elementBytes;
  // Static strides first, then the dynamic ones around them.
  for (bool isDynamic : {false, true})
    for (size_t dim : llvm::reverse(llvm::seq(rank))) {
      if (ShapedType::isDynamic(strides[dim]) != isDynamic)
        continue;
      if (isDynamic)
        strides[dim] = static_cast<int64_t>(llvm::alignTo(span, padding));
      span = llvm::SaturatingMultiplyAdd<uint64_t>(
          std::max<int64_t>(sizes[dim] - 1, 0), strides[dim], span);
      if (span > limit || strides[dim] < 0)
        return Status::invalid(name.str(),
                               " has a negative stride, or does not "
                               "fit in this machine's memory");
    }

  constexpr size_t kAlignment = 256;
  size_t bytes = llvm::alignTo(span * elementBytes, kAlignment);
  data.reset(static_cast<std::byte *>(std::aligned_alloc(kAlignment, bytes)));
  if (!data)
    return Status::failure("out of memory for ", name.str(), " (", bytes,
                           " bytes)");
  std::memset(data.get(), 0xFF, bytes);
  return {};
}

void HostArray::appendWords(bool isArray,
                            SmallVectorImpl<int64_t> &words) const {
  words.push_back(
      isArray ? reinterpret_cast<int64_t>(data.get())
              : static_cast<int64_t>(load(data.get()).getLimitedValue()));
  llvm::append_range(words, sizes);
  llvm::append_range(words, strides);
}

bool HostArray::forEach(bool firstIsFastest,
                        function_ref<bool(std::byte *)> visit) const {
  if (llvm::is_contained(sizes, 0))
    return true;
  int64_t elementBytes = getStorageBytes(element), offset = 0;
  SmallVector<int64_t> index(sizes.size());
  auto visitPart = [&](int64_t part) {
    return visit(data.get() + (offset * parts + part) * elementBytes);
  };
  while (llvm::all_of(llvm::seq(parts), visitPart)) {
    size_t carried = 0;
    for (; carried < sizes.size(); ++carried) {
      size_t dim = firstIsFastest ? carried : sizes.size() - 1 - carried;
      offset += strides[dim];
      if (++index[dim] < sizes[dim])
        break;
      offset -= std::exchange(index[dim], 0) * strides[dim];
    }
    if (carried == sizes.size())
      return true;
  }
  return false;
}

bool HostArray::store(std::byte *place, APFloat value) const {
  auto type = dyn_cast<FloatType>(element);
  if (!type)
    return false;
  bool losesInfo = false;
  value.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                &losesInfo);
  uint64_t bits = value.bitcastToAPInt().getZExtValue();
  std::memcpy(place, &bits, getStorageBytes(element));
  return true;
}

bool HostArray::store(std::byte *place, const APSInt &value) const {
  if (auto type = dyn_cast<FloatType>(element)) {
    APFloat converted(type.getFloatSemantics());
    converted.convertFromAPInt(value, value.isSigned(),
                               APFloat::rmNearestTiesToEven);
    return store(place, converted);
  }
  // Without a sign in the type, either reading of its bits may hold the value.
  unsigned width = getBitWidth(element);
  if (value.isNegative()
          ? element.isUnsignedInteger() || !value.isSignedIntN(width)
          : !value.isIntN(width))
    return false;
  uint64_t bits = value.extOrTrunc(width).getZExtValue();
  std::memcpy(place, &bits, getStorageBytes(element));
  return true;
}

APInt HostArray::load(const std::byte *place) const {
  uint64_t bits = 0;
  std::memcpy(&bits, place, getStorageBytes(element));
  return {getBitWidth(element), bits, /*isSigned=*/false,
          /*implicitTrunc=*/true};
}
