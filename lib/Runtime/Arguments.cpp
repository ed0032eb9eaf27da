//===- Arguments.cpp - The arguments of a launch --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Arguments.h"

#include <algorithm>
#include <utility>

using namespace tilework;

/// A memref's descriptor starts with two pointers and an offset.
static constexpr size_t kLeadingFields = 3;

static Status packArray(const ArgumentSpec &spec, const int64_t *words,
                        int64_t *fields) {
  auto isDynamic = [](int64_t value) {
    return value == ArgumentSpec::kDynamic;
  };
  size_t rank = spec.sizes.size();
  const int64_t *sizes = words + 1, *strides = sizes + rank;
  bool isEmpty = std::count(sizes, strides, 0) > 0;
  int64_t packedStride = 1;
  for (size_t dim = rank; dim-- > 0;) {
    int64_t size = sizes[dim];
    if (size < 0 || (!isDynamic(spec.sizes[dim]) && size != spec.sizes[dim]))
      return Status::invalid(
          "dimension ", dim, " of ", spec.name, " is ", size, ", but must be ",
          size < 0 ? "0 or more" : std::to_string(spec.sizes[dim]));
    int64_t stride = spec.isPacked
                         ? std::exchange(packedStride, packedStride * size)
                         : spec.strides[dim];
    if (isDynamic(stride))
      stride = strides[dim];
    if (stride != strides[dim] && size > 1 && !isEmpty)
      return Status::invalid("dimension ", dim, " of ", spec.name,
                             " has the stride ", strides[dim],
                             ", but the kernel needs ", stride);
    fields[kLeadingFields + dim] = size;
    fields[kLeadingFields + rank + dim] = stride;
  }

  if (words[0] % spec.elementBytes != 0)
    return Status::invalid(spec.name, " is not aligned to its ",
                           spec.elementBytes, "-byte elements");
  int64_t offset = isDynamic(spec.offset) ? 0 : spec.offset;
  fields[0] = fields[1] = words[0] - offset * spec.elementBytes;
  fields[2] = offset;
  return {};
}

Status PackedArguments::pack(const std::vector<ArgumentSpec> &specs,
                             ArgumentWords words) {
  size_t read = 0, written = 0;
  for (const ArgumentSpec &spec : specs) {
    size_t numWords = 1 + 2 * spec.sizes.size(),
           numFields = spec.isArray ? kLeadingFields - 1 + numWords : 1;
    if (read + numWords > words.count)
      return Status::invalid("the arguments end before those of ", spec.name);
    if (written + numFields > kMaxFields)
      return Status::invalid("the arguments up to ", spec.name,
                             " have more than ", kMaxFields, " fields");
    if (spec.isArray)
      TILEWORK_TRY(packArray(spec, words.data + read, &fields[written]));
    else if (spec.elementBytes <= static_cast<int64_t>(sizeof(int64_t)))
      fields[written] = words.data[read];
    else
      return Status::invalid(spec.name, " is wider than 64 bits");
    read += numWords;
    written += numFields;
  }
  if (read < words.count)
    return Status::invalid("the arguments have ", words.count - read,
                           " values too many");
  for (size_t index = 0; index < written; ++index)
    pointers[index] = &fields[index];
  return {};
}
