//===- Object.h - References to Python's objects ----------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_PYTHON_NATIVE_OBJECT_H
#define TILEWORK_PYTHON_NATIVE_OBJECT_H

#include <Python.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace tilework::python {

/// Thrown once Python's error indicator has been set.
struct Raised {};

/// Owns one reference.
class Object {
public:
  Object() = default;
  /// Takes what a function of Python's API has returned, which is null if it
  /// has raised.
  explicit Object(PyObject *returned) : pointer(returned) {
    if (!returned)
      throw Raised();
  }
  static Object borrow(PyObject *object) { return Object(Py_XNewRef(object)); }

  Object(const Object &other) : pointer(Py_XNewRef(other.pointer)) {}
  Object(Object &&other) noexcept : pointer(other.release()) {}
  Object &operator=(Object other) noexcept {
    std::swap(pointer, other.pointer);
    return *this;
  }
  ~Object() { Py_XDECREF(pointer); }

  PyObject *get() const { return pointer; }
  PyObject *release() { return std::exchange(pointer, nullptr); }
  bool isNone() const { return pointer == Py_None; }

  Object getAttribute(const Object &name) const {
    return Object(PyObject_GetAttr(pointer, name.get()));
  }
  Object getAttribute(const char *name) const {
    return Object(PyObject_GetAttrString(pointer, name));
  }
  template <typename... Arguments>
  Object operator()(const Arguments &...arguments) const {
    return Object(
        PyObject_CallFunctionObjArgs(pointer, arguments.get()..., nullptr));
  }
  Object operator()() const { return Object(PyObject_CallNoArgs(pointer)); }
  Object callMethod(const Object &name) const {
    return Object(PyObject_CallMethodObjArgs(pointer, name.get(), nullptr));
  }

  int64_t toInteger() const { return check(PyLong_AsLongLong(pointer)); }
  template <typename Pointer>
  Pointer toPointer() const {
    return reinterpret_cast<Pointer>(PyLong_AsVoidPtr(pointer));
  }
  std::string_view toBytes() const {
    auto size = static_cast<size_t>(check(PyBytes_Size(pointer)));
    return {PyBytes_AsString(pointer), size};
  }

  // These are for tuples.
  Py_ssize_t size() const { return check(PyTuple_Size(pointer)); }
  Object operator[](Py_ssize_t index) const {
    return borrow(PyTuple_GetItem(pointer, index));
  }
  void appendIntegersTo(std::vector<int64_t> &integers) const {
    for (Py_ssize_t index = 0, count = size(); index < count; ++index)
      integers.push_back((*this)[index].toInteger());
  }
  std::vector<int64_t> toIntegers() const {
    std::vector<int64_t> integers;
    appendIntegersTo(integers);
    return integers;
  }

private:
  template <typename Integer>
  static Integer check(Integer result) {
    if (result == -1 && PyErr_Occurred())
      throw Raised();
    return result;
  }

  PyObject *pointer = nullptr;
};

inline Object toObject(int64_t integer) {
  return Object(PyLong_FromLongLong(integer));
}
inline Object toObject(Object object) { return object; }

template <typename Element>
Object toTuple(const std::vector<Element> &elements) {
  Object tuple(PyTuple_New(elements.size()));
  for (size_t index = 0; index < elements.size(); ++index)
    PyTuple_SetItem(tuple.get(), index, toObject(elements[index]).release());
  return tuple;
}

} // namespace tilework::python

#endif // TILEWORK_PYTHON_NATIVE_OBJECT_H
