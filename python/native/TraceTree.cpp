//===- TraceTree.cpp - Finds the plan that fits a call --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TraceTree.h"

using namespace tilework::python;

size_t TraceTree::Question::Hash::operator()(
    const std::vector<int64_t> &values) const {
  size_t hash = 0;
  for (int64_t value : values)
    hash = hash * 1000003 + static_cast<size_t>(value);
  return hash;
}

int64_t TraceTree::Question::ask(const Call &call) {
  constexpr size_t kMaxAnswers = 1 << 16;
  std::vector<int64_t> values = call.gather(operands);
  if (auto known = answers.find(values); known != answers.end())
    return known->second;
  int64_t answer =
      Object(PyObject_CallObject(function.get(), toTuple(values).get()))
          .toInteger();
  if (answers.size() >= kMaxAnswers)
    answers.clear();
  // A question without operands is about a state, which may change.
  if (!operands.empty())
    answers.emplace(std::move(values), answer);
  return answer;
}

bool TraceTree::Node::hasSameInstruction(const Node &other) const {
  if (opcode != other.opcode || lhs != other.lhs || rhs != other.rhs)
    return false;
  return !question ||
         (question->function.get() == other.question->function.get() &&
          question->operands == other.question->operands);
}

[[gnu::always_inline]] inline std::optional<int64_t>
TraceTree::Node::evaluate(const Call &call) const {
  if (opcode == Opcode::Constant)
    return lhs;
  if (opcode == Opcode::Ask)
    return question->ask(call);
  int64_t a = call.registers[lhs], b = call.registers[rhs], result = 0;
  bool holds = true;
  switch (opcode) {
  case Opcode::Add:
    holds = !__builtin_add_overflow(a, b, &result);
    break;
  case Opcode::Subtract:
    holds = !__builtin_sub_overflow(a, b, &result);
    break;
  case Opcode::Multiply:
    holds = !__builtin_mul_overflow(a, b, &result);
    break;
  // These round down, as Python does. A trace has only positive divisors.
  case Opcode::Divide:
    return a / b - (a % b < 0);
  case Opcode::Modulo:
    // Most are tests of alignment, which need no division.
    if ((b & (b - 1)) == 0)
      return a & (b - 1);
    return a % b + (a % b < 0 ? b : 0);
  case Opcode::Minimum:
    return std::min(a, b);
  case Opcode::Maximum:
    return std::max(a, b);
  case Opcode::IsLess:
  case Opcode::IsNotLess:
    holds = (a < b) == (opcode == Opcode::IsLess);
    break;
  default:
    holds = (a == b) == (opcode == Opcode::IsEqual);
  }
  return holds ? std::optional(result) : std::nullopt;
}

TraceTree::Node TraceTree::read(const Object &instruction) {
  Node node;
  node.opcode = static_cast<Opcode>(instruction[0].toInteger());
  if (node.opcode == Opcode::Ask) {
    node.question = std::make_unique<Question>(
        Question{instruction[1], instruction[2].toIntegers(), {}});
  } else {
    node.lhs = instruction[1].toInteger();
    node.rhs = instruction[2].toInteger();
  }
  return node;
}

void TraceTree::add(const Object &instructions, Plan plan) {
  Node *last = &root;
  for (Py_ssize_t index = 0; index < instructions.size(); ++index) {
    Node node = read(instructions[index]);
    Node **link = &last->next;
    while (*link && !(*link)->hasSameInstruction(node))
      link = &(*link)->alternative;
    if (!*link)
      *link = &nodes.emplace_back(std::move(node));
    last = *link;
  }
  // Another thread may have planned the same call, and be running its plan.
  if (!last->plan)
    last->plan = std::make_unique<Plan>(std::move(plan));
}

const Plan *TraceTree::findAfter(const Node *node, Call &call) {
  while (!node->plan) {
    size_t depth = call.registers.size();
    // Only a fork recurses, which keeps the stack shallow.
    for (node = node->next; node && node->alternative;
         node = node->alternative) {
      if (std::optional<int64_t> value = node->evaluate(call)) {
        call.registers.push_back(*value);
        if (const Plan *plan = findAfter(node, call))
          return plan;
        call.registers.resize(depth);
      }
    }
    std::optional<int64_t> value = node ? node->evaluate(call) : std::nullopt;
    if (!value)
      return nullptr;
    call.registers.push_back(*value);
  }
  return node->plan.get();
}

const Plan *TraceTree::find(Call &call) { return findAfter(&root, call); }
