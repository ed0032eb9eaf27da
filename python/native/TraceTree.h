//===- TraceTree.h - Finds the plan that fits a call ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_PYTHON_NATIVE_TRACETREE_H
#define TILEWORK_PYTHON_NATIVE_TRACETREE_H

#include "Plan.h"

#include <deque>
#include <memory>
#include <unordered_map>

namespace tilework::python {

/// The traces of the calls that have one key, with equal beginnings merged.
/// A trace is the integer arithmetic that planning did, and the outcome of each
/// comparison. Its plan is right for any call with the same outcomes.
///
/// It only grows, so other threads may add to it while a search calls Python.
class TraceTree {
public:
  /// Takes the instructions of a `Trace` in _symbols.py.
  void add(const Object &instructions, Plan plan);
  /// Returns null if no trace fits. Else it leaves the registers that the plan
  /// reads in `call`.
  const Plan *find(Call &call);

private:
  /// As `Opcode` in _symbols.py.
  enum class Opcode : uint8_t {
    Constant,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Minimum,
    Maximum,
    IsLess,
    IsNotLess,
    IsEqual,
    IsNotEqual,
    Ask
  };

  struct Question {
    struct Hash {
      size_t operator()(const std::vector<int64_t> &values) const;
    };

    int64_t ask(const Call &call);

    Object function;
    std::vector<int64_t> operands;
    std::unordered_map<std::vector<int64_t>, int64_t, Hash> answers;
  };

  struct Node {
    bool hasSameInstruction(const Node &other) const;
    /// Returns nothing if a comparison comes out otherwise, or on overflow.
    std::optional<int64_t> evaluate(const Call &call) const;

    Opcode opcode = Opcode::Constant;
    /// The numbers of registers. A constant has its value in `lhs`.
    int64_t lhs = 0, rhs = 0;
    std::unique_ptr<Question> question;
    /// `alternative` stands in for this node in other traces.
    Node *next = nullptr, *alternative = nullptr;
    /// Set where a trace ends.
    std::unique_ptr<Plan> plan;
  };

  static Node read(const Object &instruction);
  static const Plan *findAfter(const Node *node, Call &call);

  Node root;
  std::deque<Node> nodes;
};

} // namespace tilework::python

#endif // TILEWORK_PYTHON_NATIVE_TRACETREE_H
