//===- Call.cpp - What a plan sees of its arguments -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Call.h"

#include "DLPack.h"

#include <cstring>
#include <string>
#include <unistd.h>

using namespace tilework::python;

namespace {
struct Globals {
  static Object intern(const char *name) {
    return Object(PyUnicode_InternFromString(name));
  }

  Object readers{PyDict_New()};
  Object address = intern("data_ptr"), offset = intern("storage_offset"),
         shape = intern("shape"), strides = intern("stride"),
         dtype = intern("dtype"), device = intern("device"),
         isNegated = intern("is_neg"),
         requiresGradient = intern("requires_grad");
};
} // namespace

/// Never destroyed, because Python is gone by then.
static const Globals &getGlobals() {
  static auto *globals = new Globals;
  return *globals;
}

const Object &tilework::python::getArrayReaders() {
  return getGlobals().readers;
}

/// The memory of an earlier call's registers, which is too large for the quick
/// path of `malloc`. The interpreter's lock guards it.
static std::vector<int64_t> &getSpareRegisters() {
  static auto *spare = new std::vector<int64_t>;
  return *spare;
}

static Object getType(const Object &value) {
  return Object::borrow(reinterpret_cast<PyObject *>(Py_TYPE(value.get())));
}

static PyObject *findReader(const Object &value) {
  return PyDict_GetItem(getArrayReaders().get(), getType(value).get());
}

/// Returns null unless a reader is DLPack's table, and that can view a tensor.
static const dlpack::Exchange *findExchange(PyObject *reader) {
  if (!PyCapsule_IsValid(reader, dlpack::kExchangeCapsule))
    return nullptr;
  const auto *exchange = static_cast<const dlpack::Exchange *>(
      PyCapsule_GetPointer(reader, dlpack::kExchangeCapsule));
  return exchange->major == dlpack::kMajorVersion && exchange->view ? exchange
                                                                    : nullptr;
}

namespace {
/// Makes a call's key. What it can goes into one string of bytes, which is
/// quicker to make, hash and compare than an object for each fact.
class CallReader {
public:
  explicit CallReader(Call &call) : call(call) {
    // Enough for most calls, which then never grow a vector.
    constexpr size_t kRegisters = 512, kBuffers = 12, kBytes = 512,
                     kObjects = 16;
    call.registers.swap(getSpareRegisters());
    call.registers.reserve(kRegisters);
    call.buffers.reserve(kBuffers);
    call.addresses.reserve(kBuffers);
    bytes.reserve(kBytes);
    objects.reserve(kObjects);
  }

  /// Returns false for a tensor without strided memory.
  bool add(const Object &value) {
    if (value.isNone()) {
      note(Kind::None);
      return true;
    }
    if (addInteger(value))
      return true;
    if (Py_TYPE(value.get()) == tensorType)
      return addTensor(value);
    PyObject *reader = findReader(value);
    if (reader && !PyCallable_Check(reader)) {
      tensorType = Py_TYPE(value.get());
      exchange = findExchange(reader);
      return addTensor(value);
    }
    objects.push_back(getType(value));
    if (reader) {
      Object facts = Object::borrow(reader)(value);
      note(Kind::Array);
      objects.push_back(facts[0]);
      addArray(value, facts[1].toInteger(), facts[2], facts[3]);
    } else {
      note(Kind::Other);
      objects.push_back(PyList_CheckExact(value.get())
                            ? Object(PyList_AsTuple(value.get()))
                            : value);
    }
    return true;
  }

  Object finish(const Object &context) {
    note(Kind::End);
    constexpr std::string_view kPrefix = "TILEWORK_";
    for (char **entry = environ; entry && *entry; ++entry)
      if (**entry == kPrefix.front() &&
          std::strncmp(*entry, kPrefix.data(), kPrefix.size()) == 0)
        bytes.append(*entry, std::strlen(*entry) + 1);
    objects.emplace_back(PyBytes_FromStringAndSize(
        bytes.data(), static_cast<Py_ssize_t>(bytes.size())));
    objects.push_back(context);
    return toTuple(objects);
  }

private:
  enum class Kind : uint8_t { None, Integer, View, Tensor, Array, Other, End };

  template <typename... Facts>
  void note(Facts... facts) {
    char packed[(sizeof(facts) + ...)], *end = packed;
    ((std::memcpy(end, &facts, sizeof(facts)), end += sizeof(facts)), ...);
    bytes.append(packed, sizeof(packed));
  }

  bool addInteger(const Object &value) {
    if (!PyLong_CheckExact(value.get()))
      return false;
    int overflows = 0;
    int64_t integer = PyLong_AsLongLongAndOverflow(value.get(), &overflows);
    if (overflows)
      return false;
    note(Kind::Integer);
    call.registers.push_back(integer);
    return true;
  }

  void addBuffer(const Object &array, int64_t address) {
    call.buffers.push_back(array);
    call.addresses.push_back(address);
    call.registers.push_back(address);
  }

  void addArray(const Object &array, int64_t address, const Object &shape,
                const Object &strides) {
    note(shape.size());
    addBuffer(array, address);
    shape.appendIntegersTo(call.registers);
    strides.appendIntegersTo(call.registers);
  }

  /// Takes a fraction of the time that the tensor's attributes do.
  bool addView(const Object &tensor) {
    dlpack::Tensor view = {};
    if (exchange->view(tensor.get(), &view) != 0) {
      PyErr_Clear();
      return false;
    }
    note(Kind::View, view.device, view.dtype, view.rank);
    addBuffer(tensor, reinterpret_cast<int64_t>(view.data) +
                          static_cast<int64_t>(view.byteOffset));
    for (const int64_t *values : {view.shape, view.strides})
      call.registers.insert(call.registers.end(), values, values + view.rank);
    return true;
  }

  bool addAttributes(const Object &tensor) {
    note(Kind::Tensor);
    try {
      addArray(tensor, tensor.callMethod(names.address).toInteger(),
               tensor.getAttribute(names.shape),
               tensor.callMethod(names.strides));
    } catch (Raised) {
      if (!PyErr_ExceptionMatches(PyExc_RuntimeError))
        throw;
      PyErr_Clear();
      return false;
    }
    objects.push_back(tensor.getAttribute(names.dtype));
    objects.push_back(tensor.getAttribute(names.device));
    return true;
  }

  bool addTensor(const Object &tensor) {
    if (!(exchange && addView(tensor)) && !addAttributes(tensor))
      return false;
    // A view of freed storage has its offset for an address. Python checks
    // those that may be one.
    constexpr int64_t kWidestElement = 8, kLargestStorage = int64_t{1} << 44;
    int64_t address = call.addresses.back();
    bool mayBeFreed =
        address < kLargestStorage &&
        address / kWidestElement <= tensor.callMethod(names.offset).toInteger();
    note(mayBeFreed,
         tensor.getAttribute(names.requiresGradient).get() == Py_True,
         tensor.callMethod(names.isNegated).get() == Py_True);
    return true;
  }

  Call &call;
  const Globals &names = getGlobals();
  /// Those of the latest tensor, which the next one is likely to share.
  PyTypeObject *tensorType = nullptr;
  const dlpack::Exchange *exchange = nullptr;
  std::string bytes;
  std::vector<Object> objects;
};
} // namespace

std::optional<Call> Call::read(const Object &context, const Object &values,
                               PyObject *keywords) {
  Call call;
  CallReader reader(call);
  for (Py_ssize_t index = 0, count = values.size(); index < count; ++index)
    if (!reader.add(values[index]))
      return std::nullopt;
  PyObject *value = nullptr;
  for (Py_ssize_t at = 0;
       keywords && PyDict_Next(keywords, &at, nullptr, &value);)
    if (!reader.add(Object::borrow(value)))
      return std::nullopt;
  call.key = reader.finish(context);
  return call;
}

Call::~Call() {
  registers.clear();
  if (registers.capacity() > 0)
    registers.swap(getSpareRegisters());
}

std::vector<int64_t> Call::gather(const std::vector<int64_t> &numbers) const {
  std::vector<int64_t> values(numbers.size());
  for (size_t index = 0; index < numbers.size(); ++index)
    values[index] = registers[numbers[index]];
  return values;
}

Object Call::gatherTuple(const std::vector<int64_t> &numbers) const {
  Object tuple(PyTuple_New(static_cast<Py_ssize_t>(numbers.size())));
  Py_ssize_t index = 0;
  for (int64_t number : numbers)
    PyTuple_SetItem(tuple.get(), index++,
                    toObject(registers[number]).release());
  return tuple;
}

void Call::addBuffer(Object array) {
  PyObject *reader = findReader(array);
  Object address = reader && PyCallable_Check(reader)
                       ? Object::borrow(reader)(array)[1]
                       : array.callMethod(getGlobals().address);
  addresses.push_back(address.toInteger());
  buffers.push_back(std::move(array));
}
