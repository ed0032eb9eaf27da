//===- Calculator.cpp - The parser of #tw.calc ----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::tw;

namespace {
/// Evaluates integer arithmetic as it parses it.
class Calculator {
public:
  explicit Calculator(AsmParser &parser) : parser(parser) {}

  ParseResult parseExpression(int64_t &value) {
    return parseLogic(value, "or", std::logical_or(), [&](int64_t &term) {
      return parseLogic(term, "and", std::logical_and(),
                        [&](int64_t &factor) { return parseNot(factor); });
    });
  }

private:
  static constexpr unsigned kMaxDepth = 64;

  ParseResult parseLogic(int64_t &value, StringRef keyword,
                         function_ref<bool(int64_t, int64_t)> combine,
                         function_ref<ParseResult(int64_t &)> parseOperand) {
    if (parseOperand(value))
      return failure();
    while (succeeded(parser.parseOptionalKeyword(keyword))) {
      int64_t other = 0;
      if (parseOperand(other))
        return failure();
      value = combine(value, other);
    }
    return success();
  }

  ParseResult parseNot(int64_t &value) {
    bool negates = succeeded(parser.parseOptionalKeyword("not"));
    if (parseComparison(value))
      return failure();
    value = negates ? !value : value;
    return success();
  }

  /// The operators are words, because MLIR's lexer pairs `<` with `>`.
  ParseResult parseComparison(int64_t &value) {
    if (parseSum(value))
      return failure();
    StringRef op;
    if (failed(parser.parseOptionalKeyword(
            &op, {"eq", "ne", "lt", "le", "gt", "ge"})))
      return success();
    int64_t other = 0;
    if (parseSum(other))
      return failure();
    value = llvm::StringSwitch<bool>(op)
                .Case("eq", value == other)
                .Case("ne", value != other)
                .Case("lt", value < other)
                .Case("le", value <= other)
                .Case("gt", value > other)
                .Default(value >= other);
    return success();
  }

  ParseResult parseSum(int64_t &value) {
    if (parseProduct(value))
      return failure();
    while (true) {
      bool add = succeeded(parser.parseOptionalPlus());
      if (!add && failed(parser.parseOptionalMinus()))
        return success();
      int64_t term = 0;
      if (parseProduct(term) ||
          assign(value, add ? value + term : value - term))
        return failure();
    }
  }

  static int64_t apply(StringRef op, int64_t lhs, int64_t rhs) {
    if (op.empty())
      return lhs * rhs;
    if (op == "ceildiv")
      return llvm::divideCeilSigned(lhs, rhs);
    int64_t quotient = llvm::divideFloorSigned(lhs, rhs);
    return op == "mod" ? lhs - quotient * rhs : quotient;
  }

  ParseResult parseProduct(int64_t &value) {
    if (parseFactor(value))
      return failure();
    StringRef op;
    while (succeeded(parser.parseOptionalKeyword(
               &op, {"floordiv", "ceildiv", "mod"})) ||
           succeeded(parser.parseOptionalStar())) {
      SMLoc loc = parser.getCurrentLocation();
      int64_t factor = 0;
      if (parseFactor(factor))
        return failure();
      if (!op.empty() && factor == 0)
        return parser.emitError(loc, "division by zero");
      if (assign(value, apply(op, value, factor)))
        return failure();
      op = {};
    }
    return success();
  }

  ParseResult parseFactor(int64_t &value) {
    StringRef function;
    if (succeeded(parser.parseOptionalKeyword(&function, {"pairs", "swaps"}))) {
      SchedulerAttr scheduler;
      if (parser.parseLParen() || parsePart(parser, scheduler, "scheduler"))
        return failure();
      value = function == "pairs" ? scheduler.getPair() : scheduler.getSwap();
      return parser.parseRParen();
    }
    bool isCall = succeeded(
        parser.parseOptionalKeyword(&function, {"min", "max", "select"}));
    if (!isCall && failed(parser.parseOptionalLParen()))
      return failure(parseSize(parser, value) || assign(value, value));
    if (++depth > kMaxDepth)
      return parser.emitError(parser.getCurrentLocation())
             << "more than " << kMaxDepth << " nested parentheses";

    int64_t second = 0, third = 0;
    if ((isCall && parser.parseLParen()) || parseExpression(value) ||
        (isCall && (parser.parseComma() || parseExpression(second))) ||
        (function == "select" &&
         (parser.parseComma() || parseExpression(third))))
      return failure();
    if (function == "select")
      value = value ? second : third;
    else if (isCall)
      value =
          function == "min" ? std::min(value, second) : std::max(value, second);
    --depth;
    return parser.parseRParen();
  }

  /// Keeps every value in 32 bits, so that the next step cannot overflow.
  ParseResult assign(int64_t &value, int64_t result) {
    if (!llvm::isInt<32>(result))
      return parser.emitError(parser.getCurrentLocation())
             << result << " does not fit in an i32";
    value = result;
    return success();
  }

  AsmParser &parser;
  unsigned depth = 0;
};
} // namespace

Attribute tw::parseCalculation(AsmParser &parser) {
  int64_t value = 0;
  if (parser.parseLess() || Calculator(parser).parseExpression(value) ||
      parser.parseGreater())
    return {};
  return parser.getBuilder().getI32IntegerAttr(static_cast<int32_t>(value));
}
