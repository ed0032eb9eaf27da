//===- CompiledKernel.cpp - A kernel in machine code ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CompiledKernel.h"

#include <cstring>

using namespace tilework;

namespace {
struct Writer {
  void copy(void *data, size_t size) {
    bytes.append(static_cast<const char *>(data), size);
  }
  bool hasRoomFor(size_t) const { return true; }

  std::string bytes;
};

struct Reader {
  void copy(void *data, size_t size) {
    if (!hasRoomFor(size))
      return;
    std::memcpy(data, bytes.data(), size);
    bytes.remove_prefix(size);
  }
  bool hasRoomFor(size_t size) {
    isWhole = isWhole && size <= bytes.size();
    return isWhole;
  }

  std::string_view bytes;
  bool isWhole = true;
};

/// Lists the fields once, for both directions.
template <typename Stream>
struct Transfer : Stream {
  template <typename... Fields>
  void all(Fields &...fields) {
    (one(fields), ...);
  }

  template <typename Field>
  void one(Field &field) {
    static_assert(std::is_trivially_copyable_v<Field>);
    this->copy(&field, sizeof(field));
  }
  void one(std::string &text) {
    resize(text);
    this->copy(text.data(), text.size());
  }
  template <typename Element>
  void one(std::vector<Element> &list) {
    resize(list);
    for (Element &element : list)
      one(element);
  }
  void one(ArgumentSpec &spec) {
    all(spec.name, spec.dtype, spec.elementBytes, spec.isArray, spec.isWritten,
        spec.isPacked, spec.offset, spec.sizes, spec.strides);
  }
  void one(CompiledKernel::Code &code) {
    all(code.module, code.function, code.shape, code.image.ptx,
        code.image.cubin);
  }
  void one(CompiledKernel &kernel) {
    all(kernel.name, kernel.arguments, kernel.isFunction, kernel.codes,
        kernel.target, kernel.assembler, kernel.hostObject, kernel.warnings,
        kernel.sourceDirectory);
  }

  template <typename Container>
  void resize(Container &container) {
    size_t size = container.size();
    one(size);
    if (this->hasRoomFor(size))
      container.resize(size);
  }
};
} // namespace

GpuProgram::Images CompiledKernel::getImages() const {
  GpuProgram::Images images;
  for (const Code &code : codes)
    images[code.module] = code.image;
  return images;
}

std::string CompiledKernel::serialize() const {
  Transfer<Writer> writer;
  CompiledKernel copy = *this;
  writer.one(copy);
  return std::move(writer.bytes);
}

std::optional<CompiledKernel>
CompiledKernel::deserialize(std::string_view bytes) {
  Transfer<Reader> reader{{bytes}};
  CompiledKernel kernel;
  reader.one(kernel);
  if (!reader.isWhole || !reader.bytes.empty())
    return std::nullopt;
  return kernel;
}
