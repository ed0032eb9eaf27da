//===- KernelArguments.cpp - Arguments from a command line ----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelArguments.h"

#include "Npy.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

static Status readScalar(StringRef text, const Signature::Argument &argument,
                         HostArray &array) {
  TILEWORK_TRY(array.allocate(argument.name, argument.type, {}));
  if (array.isComplex())
    return Status::invalid(argument.name, " is a complex number; make it an "
                                          "array without dimensions");
  auto *place = array.getData();
  int64_t integer = 0;
  double real = 0;
  if (text == "true" || text == "false")
    text = text == "true" ? "1" : "0";
  if (!text.getAsInteger(10, integer)
          ? array.store(place, APSInt::get(integer))
          : !text.getAsDouble(real) && array.store(place, APFloat(real)))
    return {};
  return Status::invalid(argument.name, " takes a number of type ",
                         debugString(argument.type), ", not '", text.str(),
                         "'");
}

/// Allocates an output, with the sizes that the inputs give its letters.
static Status allocateOutput(const Signature::Argument &argument,
                             const llvm::SmallDenseMap<int, int64_t> &sizes,
                             HostArray &array) {
  SmallVector<int64_t> shape(cast<MemRefType>(argument.type).getShape());
  for (auto [dim, size] : llvm::enumerate(shape)) {
    if (ShapedType::isDynamic(size) && !argument.labels.empty())
      size = sizes.lookup_or(argument.labels[dim], size);
    if (ShapedType::isDynamic(size))
      return Status::invalid("no input gives dimension ", dim, " of ",
                             argument.name,
                             "; pass an array of its shape with --arg, or "
                             "label it in a kernel's tw.match_dims");
  }
  return array.allocate(argument.name, argument.type, shape);
}

static Status checkNames(const Signature &kernel, const Assignments &given) {
  SmallVector<StringRef> names;
  for (const Signature::Argument &argument : kernel.arguments)
    names.push_back(argument.name);
  for (const auto &[name, value] : given)
    if (!llvm::is_contained(names, name))
      return Status::invalid("@", kernel.name, " has no argument '", name,
                             "'; its arguments are ", llvm::join(names, ", "));
  return {};
}

Status tw::prepareArguments(const Signature &kernel, const Assignments &inputs,
                            const Assignments &outputs,
                            MutableArrayRef<HostArray> arrays) {
  TILEWORK_TRY(checkNames(kernel, inputs));
  TILEWORK_TRY(checkNames(kernel, outputs));
  llvm::SmallDenseMap<int, int64_t> sizes;
  for (auto [argument, array] : llvm::zip_equal(kernel.arguments, arrays)) {
    bool isArray = isa<MemRefType>(argument.type);
    auto input = inputs.find(argument.name);
    if (input != inputs.end())
      TILEWORK_TRY(isArray ? readNpy(input->second, argument, array)
                           : readScalar(input->second, argument, array));
    else if (argument.isOptional)
      TILEWORK_TRY(array.allocate(
          argument.name, argument.type,
          llvm::map_to_vector(
              cast<MemRefType>(argument.type).getShape(),
              [](int64_t size) { return std::max<int64_t>(size, 0); })));
    else if (!argument.isWritten && outputs.count(argument.name))
      return Status::invalid("@", kernel.name, " never writes ", argument.name,
                             ", so it is an input; give it with --arg ",
                             argument.name, "=...");
    else if (!outputs.count(argument.name))
      return Status::invalid(
          "argument ", argument.name, " is missing; give it with ",
          argument.isWritten ? "--out " : "--arg ", argument.name, "=...");
    for (auto [letter, size] : llvm::zip(argument.labels, array.getShape()))
      sizes.try_emplace(letter, size);
  }
  for (auto [argument, array] : llvm::zip_equal(kernel.arguments, arrays))
    if (!inputs.count(argument.name) && !argument.isOptional)
      TILEWORK_TRY(allocateOutput(argument, sizes, array));
  return {};
}
