//===- Module.cpp - The module tilework._native ---------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs the plans that Python has made, in less host time than Python could. It
// uses the stable ABI alone, and none of PyTorch's headers. _native.pyi
// describes the functions.
//
//===----------------------------------------------------------------------===//

#include "TraceTree.h"
#include "tilework-c/Program.h"

#include <string>

using namespace tilework::python;

static TraceTree *unwrap(const Object &capsule) {
  void *tree = PyCapsule_GetPointer(capsule.get(), nullptr);
  if (!tree)
    throw Raised();
  return static_cast<TraceTree *>(tree);
}

static Object createTree() {
  return Object(PyCapsule_New(new TraceTree, nullptr, [](PyObject *capsule) {
    delete static_cast<TraceTree *>(PyCapsule_GetPointer(capsule, nullptr));
  }));
}

static Object runFromTree(const Object &capsule, Call &call) {
  const Plan *plan = unwrap(capsule)->find(call);
  return plan ? plan->run(call) : Object::borrow(Py_NotImplemented);
}

/// Finds nothing for a key that cannot be hashed.
static PyObject *findTree(const Object &plans, const Call &call) {
  PyObject *tree = PyDict_GetItemWithError(plans.get(), call.key.get());
  if (!tree && PyErr_Occurred()) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError))
      throw Raised();
    PyErr_Clear();
  }
  return tree;
}

static Object runFromPlans(const Object &plans, const Object &context,
                           const Object &values, PyObject *keywords = nullptr) {
  std::optional<Call> call = Call::read(context, values, keywords);
  PyObject *tree = call ? findTree(plans, *call) : nullptr;
  return tree ? runFromTree(Object::borrow(tree), *call)
              : Object::borrow(Py_NotImplemented);
}

static Object run(const Object &arguments) {
  return runFromPlans(arguments[0], arguments[1], arguments[2]);
}

namespace {
/// The state of PyTorch in which most calls are made.
struct UsualState {
  /// Functions, with what they then return.
  std::vector<std::pair<Object, Object>> probes;
  Object getGradientMode;
};
} // namespace

/// Never destroyed, because other threads may be reading it.
static const UsualState *usualState = nullptr;

static Object setUsualState(const Object &arguments) {
  Object probes = arguments[0];
  UsualState state = {{}, arguments[1]};
  for (Py_ssize_t index = 0; index < probes.size(); ++index)
    state.probes.emplace_back(probes[index][0], probes[index][1]);
  usualState = new UsualState(std::move(state));
  return Object::borrow(Py_None);
}

static Object runAsUsual(const Object &arguments) {
  const UsualState *state = usualState;
  if (!state)
    return Object::borrow(Py_NotImplemented);
  for (const auto &[probe, usual] : state->probes)
    if (probe().get() != usual.get())
      return Object::borrow(Py_NotImplemented);
  Object names = arguments[1], keywords;
  if (PyDict_CheckExact(names.get())) {
    keywords = std::move(names);
    names = Object(PyTuple_New(PyDict_Size(keywords.get())));
    PyObject *name = nullptr;
    for (Py_ssize_t at = 0, index = 0;
         PyDict_Next(keywords.get(), &at, &name, nullptr); ++index)
      PyTuple_SetItem(names.get(), index, Py_NewRef(name));
  }
  Object context(PyTuple_Pack(2, state->getGradientMode().get(), names.get()));
  return runFromPlans(arguments[0], context, arguments[2], keywords.get());
}

static Object addAndRun(const Object &arguments) {
  Object plans = arguments[0];
  std::optional<Call> call = Call::read(arguments[1], arguments[2]);
  if (!call)
    return Object::borrow(Py_NotImplemented);
  PyObject *known = findTree(plans, *call);
  Object tree = known ? Object::borrow(known) : createTree();
  if (PyDict_SetItem(plans.get(), call->key.get(), tree.get()) != 0)
    throw Raised();
  unwrap(tree)->add(arguments[3], Plan(arguments[4]));
  return runFromTree(tree, *call);
}

static Object askModel(const Object &arguments) {
  constexpr Py_ssize_t kFirstInteger = 5;
  Object pieces = arguments[2];
  std::string request;
  request.reserve(512);
  for (Py_ssize_t index = 0, count = pieces.size(); index < count; ++index) {
    if (index > 0)
      request +=
          std::to_string(arguments[kFirstInteger + index - 1].toInteger());
    request += pieces[index].toBytes();
  }
  auto rank = arguments[0].toPointer<decltype(&tileworkRankCandidates)>();
  auto getText = arguments[1].toPointer<decltype(&tileworkGetText)>();
  TileworkStatus status = rank(request.c_str());
  Object answer(PyBytes_FromString(getText()));
  PyObject *known = PyDict_GetItem(arguments[3].get(), answer.get());
  return known ? Object::borrow(known) : arguments[4](toObject(status), answer);
}

template <Object (*function)(const Object &)>
static PyObject *guard(PyObject *, PyObject *arguments) {
  try {
    return function(Object::borrow(arguments)).release();
  } catch (Raised) {
    return nullptr;
  } catch (const std::bad_alloc &) {
    return PyErr_NoMemory();
  }
}

static PyMethodDef methods[] = {
    {"run", guard<run>, METH_VARARGS, nullptr},
    {"set_usual_state", guard<setUsualState>, METH_VARARGS, nullptr},
    {"run_as_usual", guard<runAsUsual>, METH_VARARGS, nullptr},
    {"add_and_run", guard<addAndRun>, METH_VARARGS, nullptr},
    {"ask_model", guard<askModel>, METH_VARARGS, nullptr},
    {}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT,  "tilework._native",
                                 /*m_doc=*/nullptr,
                                 /*m_size=*/-1,          methods,
                                 /*m_slots=*/nullptr,
                                 /*m_traverse=*/nullptr,
                                 /*m_clear=*/nullptr,
                                 /*m_free=*/nullptr};

static Object createModule(const Object &) {
  Object module(PyModule_Create(&definition));
  if (PyModule_AddObjectRef(module.get(), "array_readers",
                            getArrayReaders().get()) != 0)
    throw Raised();
  return module;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python looks for this name.
PyMODINIT_FUNC PyInit__native() {
  return guard<createModule>(nullptr, Py_None);
}
