//===- Plan.cpp - The steps of a call -------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each kind of step reads the fields of its namesake in _encoding.py.
//
//===----------------------------------------------------------------------===//

#include "Plan.h"

#include "tilework-c/Program.h"

#include <cstring>
#include <unistd.h>

using namespace tilework::python;

/// Once Python is exiting, it ends a daemon thread here by unwinding it, which
/// would release objects without the lock. Such a thread waits instead.
static void relock(PyThreadState *thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    while (true)
      pause();
  }
}

namespace {
struct AllocateStep {
  explicit AllocateStep(const Object &fields)
      : function(fields.getAttribute("allocator").getAttribute("function")),
        dtype(fields.getAttribute("allocator").getAttribute("dtype")),
        shape(fields.getAttribute("shape").toIntegers()),
        strides(fields.getAttribute("strides").toIntegers()) {}

  void operator()(Call &call) const {
    call.addBuffer(
        function(call.gatherTuple(shape), call.gatherTuple(strides), dtype));
  }

  Object function, dtype;
  std::vector<int64_t> shape, strides;
};

struct CallbackStep {
  explicit CallbackStep(const Object &fields)
      : function(fields.getAttribute("function")),
        integers(fields.getAttribute("integers").toIntegers()) {}

  void operator()(Call &call) const {
    function(toTuple(call.buffers), call.gatherTuple(integers));
  }

  Object function;
  std::vector<int64_t> integers;
};

/// The memory that a launch asks for. PyTorch reuses it only for later work on
/// the same stream.
struct Workspace {
  Workspace(const Object &allocator, Object stream)
      : allocator(allocator), stream(std::move(stream)) {}

  /// Runs inside the library, without the interpreter's lock.
  static void *allocate(size_t bytes, void *context) {
    auto &self = *static_cast<Workspace *>(context);
    relock(self.thread);
    void *address = nullptr;
    try {
      self.addresses.push_back(self.allocator[0](
          toObject(static_cast<int64_t>(bytes)), self.stream));
      address = PyLong_AsVoidPtr(self.addresses.back().get());
    } catch (Raised) {
      // The launch then fails, and Python's error is the one to report.
      address = nullptr;
    }
    self.thread = PyEval_SaveThread();
    return address;
  }

  /// Keeps any error that has been raised.
  void free() const {
    if (addresses.empty())
      return;
    PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    for (const Object &address : addresses)
      allocator[1](address);
    PyErr_Restore(type, value, traceback);
  }

  /// A `WorkspaceAllocator` of _memory.py.
  const Object &allocator;
  Object stream;
  std::vector<Object> addresses;
  PyThreadState *thread = nullptr;
};

struct LaunchStep {
  explicit LaunchStep(const Object &fields)
      : owner(fields.getAttribute("owner")),
        kernel(fields.getAttribute("handle").toPointer<TileworkKernel *>()),
        launchKernel(
            fields.getAttribute("launch").toPointer<decltype(launchKernel)>()),
        getText(fields.getAttribute("get_text").toPointer<decltype(getText)>()),
        words(fields.getAttribute("words").toIntegers()),
        places(fields.getAttribute("places").toIntegers()),
        buffers(fields.getAttribute("buffers").toIntegers()),
        findStream(fields.getAttribute("find_stream")),
        allocator(fields.getAttribute("workspace")) {
    auto get = [&](const char *name) {
      return fields.getAttribute(name).toInteger();
    };
    options.device = get("device");
    options.partitions = get("partitions");
    options.disablePdl = !get("pdl");
    options.maxCtas = get("max_ctas");
    options.sanitize = get("sanitize");
    options.seed = get("seed");
    options.allocate = Workspace::allocate;
  }

  void operator()(Call &call) const {
    std::vector<int64_t> arguments = call.gather(words);
    for (size_t index = 0; index < places.size(); ++index)
      arguments[places[index]] += call.addresses[buffers[index]];
    Workspace workspace(allocator, findStream(toObject(options.device)));
    TileworkLaunch launch = options;
    launch.context = &workspace;
    launch.stream = PyLong_AsVoidPtr(workspace.stream.get());

    workspace.thread = PyEval_SaveThread();
    TileworkStatus status =
        launchKernel(kernel, arguments.data(), arguments.size(), &launch);
    relock(workspace.thread);
    workspace.free();
    if (PyErr_Occurred())
      throw Raised();
    if (status == TileworkOk)
      return;
    const char *text = getText();
    Object message(PyUnicode_DecodeUTF8(text, std::strlen(text), "replace"));
    PyErr_SetObject(status == TileworkInvalid ? PyExc_ValueError
                                              : PyExc_RuntimeError,
                    message.get());
    throw Raised();
  }

  Object owner;
  TileworkKernel *kernel;
  /// Those of the library that has made the kernel, wherever that lies.
  decltype(&tileworkKernelLaunch) launchKernel;
  decltype(&tileworkGetText) getText;
  std::vector<int64_t> words, places, buffers;
  Object findStream, allocator;
  TileworkLaunch options = {};
};

/// As `StepKind` in _encoding.py.
enum class StepKind : uint8_t { Allocate, Callback, Launch };
} // namespace

Plan::Plan(const Object &encoded) : results(encoded[1].toIntegers()) {
  Object list = encoded[0];
  for (Py_ssize_t index = 0; index < list.size(); ++index) {
    Object fields = list[index];
    switch (static_cast<StepKind>(fields.getAttribute("kind").toInteger())) {
    case StepKind::Allocate:
      steps.emplace_back(AllocateStep(fields));
      break;
    case StepKind::Callback:
      steps.emplace_back(CallbackStep(fields));
      break;
    case StepKind::Launch:
      steps.emplace_back(LaunchStep(fields));
      break;
    }
  }
}

Object Plan::run(Call &call) const {
  for (const auto &step : steps)
    step(call);
  if (results.empty())
    return Object::borrow(Py_None);
  if (results.size() == 1)
    return call.buffers[results.front()];
  std::vector<Object> arrays;
  arrays.reserve(results.size());
  for (int64_t number : results)
    arrays.push_back(call.buffers[number]);
  return toTuple(arrays);
}
