//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Npy.h"

#include "Tools/ToolSupport.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::tw;

static constexpr llvm::StringLiteral kMagic = "\x93NUMPY";

namespace {
struct Header {
  bool isBigEndian = false, isFortranOrder = false;
  /// NumPy's letter for the kind of element, and its size.
  char kind = 0;
  unsigned bytes = 0;
  SmallVector<int64_t> shape;
};
} // namespace

static uint64_t readUnsigned(StringRef bytes, bool isBigEndian) {
  uint64_t value = 0;
  for (auto [index, byte] : llvm::enumerate(bytes.bytes()))
    value |= uint64_t{byte}
             << 8 * (isBigEndian ? bytes.size() - 1 - index : index);
  return value;
}

/// Parses the header and drops it from `file`. Returns what is wrong, if
/// anything.
static std::string parseHeader(StringRef &file, Header &header) {
  if (!file.consume_front(kMagic) || file.size() < 6)
    return "is not a .npy file; write it with numpy.save";
  if (file[0] < 1 || file[0] > 3)
    return "has a .npy version other than 1, 2 or 3";
  size_t lengthBytes = file[0] == 1 ? 2 : 4;
  uint64_t length =
      readUnsigned(file.substr(2, lengthBytes), /*isBigEndian=*/false);
  file = file.drop_front(2 + lengthBytes);
  if (file.size() < length)
    return "ends within its header";
  StringRef dictionary = file.take_front(length);
  file = file.drop_front(length);

  auto find = [&](StringRef key, StringRef value,
                  SmallVectorImpl<StringRef> &groups) {
    return llvm::Regex(("['\"]" + key + "['\"] *: *" + value).str())
        .match(dictionary, &groups);
  };
  SmallVector<StringRef> type, order, shape, sizes;
  if (!find("fortran_order", "(True|False)", order) ||
      !find("shape", "\\(([0-9L, ]*)\\)", shape))
    return "has a header without a valid shape and order";
  if (!find("descr", "['\"]([<>|=]?)([biuV][1248]|f[248]|c8|c16)['\"]", type) ||
      type[2].drop_front().getAsInteger(10, header.bytes))
    return "holds something other than booleans, integers or floats of up to "
           "64 bits, or complex numbers";
  header.isBigEndian = type[1] == ">";
  header.kind = type[2][0];
  header.isFortranOrder = order[1] == "True";

  uint64_t dataBytes = header.bytes;
  llvm::SplitString(shape[1], sizes, "L, ");
  for (StringRef size : sizes) {
    if (size.getAsInteger(10, header.shape.emplace_back()))
      return "has a size that does not fit in 63 bits";
    dataBytes =
        llvm::SaturatingMultiply<uint64_t>(dataBytes, header.shape.back());
  }
  if (file.size() != dataBytes)
    return llvm::formatv("has {0} bytes of data, but its shape needs {1}",
                         file.size(), dataBytes);
  return "";
}

Status tw::readNpy(StringRef path, const Signature::Argument &argument,
                   HostArray &array) {
  std::unique_ptr<llvm::MemoryBuffer> buffer;
  TILEWORK_TRY(readFile(path, buffer));
  StringRef file = buffer->getBuffer();
  Header header;
  if (std::string problem = parseHeader(file, header); !problem.empty())
    return Status::invalid("'", path.str(), "' ", problem);
  TILEWORK_TRY(array.allocate(argument.name, argument.type, header.shape));

  // NumPy saves the bfloat16 of ml_dtypes as two raw bytes.
  if (header.kind == 'V' &&
      (header.bytes != 2 || !array.getElementType().isBF16()))
    return Status::invalid("'", path.str(),
                           "' holds raw bytes; save it as float32");
  if ((header.kind == 'c') != array.isComplex())
    return Status::invalid("'", path.str(), "' holds ",
                           array.isComplex() ? "real" : "complex",
                           " numbers, but ", argument.name, " takes ",
                           debugString(getElementTypeOrSelf(argument.type)));
  if (array.isComplex())
    header.bytes /= 2;
  const llvm::fltSemantics &semantics =
      header.kind == 'V'  ? APFloat::BFloat()
      : header.bytes == 2 ? APFloat::IEEEhalf()
      : header.bytes == 4 ? APFloat::IEEEsingle()
                          : APFloat::IEEEdouble();
  bool isFloat = StringRef("fcV").contains(header.kind);
  bool fits = array.forEach(header.isFortranOrder, [&](std::byte *place) {
    APInt bits(8 * header.bytes,
               readUnsigned(file.take_front(header.bytes), header.isBigEndian));
    file = file.drop_front(header.bytes);
    return isFloat ? array.store(place, APFloat(semantics, bits))
                   : array.store(place, APSInt(bits, header.kind != 'i'));
  });
  if (fits)
    return {};
  return Status::invalid("'", path.str(), "' holds ",
                         isFloat ? "floats" : "an integer that is too large",
                         ", but ", argument.name, " takes ",
                         debugString(array.getElementType()));
}

std::string tw::encodeNpy(const HostArray &array) {
  Type element = array.getElementType();
  auto floatType = dyn_cast<FloatType>(element);
  bool isWidened =
      floatType && !isa<Float16Type, Float32Type, Float64Type>(element);
  int64_t bytes = isWidened ? 4 : getStorageBytes(element);

  std::string header =
      llvm::formatv("'descr': '<{0}{1}', 'fortran_order': False, 'shape': (",
                    array.isComplex()             ? 'c'
                    : floatType                   ? 'f'
                    : element.isInteger(1)        ? 'b'
                    : element.isUnsignedInteger() ? 'u'
                                                  : 'i',
                    array.isComplex() ? 2 * bytes : bytes);
  for (int64_t size : array.getShape())
    header += std::to_string(size) + ", ";
  header = "{" + header + ")}";
  // The version and the length take four bytes, and the data is aligned.
  constexpr size_t kPrefix = kMagic.size() + 4, kAlignment = 64;
  header.resize(
      llvm::alignTo(kPrefix + header.size() + 1, kAlignment) - kPrefix, ' ');
  header.back() = '\n';

  std::string file = kMagic.str();
  auto append = [&](uint64_t value, int64_t count) {
    for (int64_t byte : llvm::seq(count))
      file.push_back(static_cast<char>(value >> 8 * byte));
  };
  append(/*version=*/1, 2);
  append(header.size(), 2);
  file += header;
  array.forEach(/*firstIsFastest=*/false, [&](std::byte *place) {
    APInt bits = array.load(place);
    if (isWidened)
      bits = APInt::floatToBits(
          APFloat(floatType.getFloatSemantics(), bits).convertToFloat());
    append(floatType || element.isInteger(1) ? bits.getZExtValue()
                                             : bits.getSExtValue(),
           bytes);
    return true;
  });
  return file;
}
