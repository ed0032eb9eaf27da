//===- JitSymbols.cpp - What generated code can call ----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "JitSymbols.h"

#include "ABI/Emulator.h"
#include "tilework/ABI/Runtime.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/Threading.h"

#include <cinttypes>
#include <cstdio>

using llvm::APFloat;
using llvm::APFloatBase;

using Semantics = const llvm::fltSemantics &(*)();

template <Semantics semantics>
static float widen(uint16_t bits) {
  return APFloat(semantics(), llvm::APInt(16, bits)).convertToFloat();
}

// A 16-bit float is passed in the low bits of a floating-point register, so
// `float` can stand in for it.

template <Semantics semantics>
static float extend(float narrow) {
  return widen<semantics>(llvm::bit_cast<uint32_t>(narrow));
}

template <Semantics semantics, typename Wide>
static float truncate(Wide wide) {
  APFloat value(wide);
  bool losesInfo = false;
  value.convert(semantics(), APFloat::rmNearestTiesToEven, &losesInfo);
  return llvm::bit_cast<float>(
      static_cast<uint32_t>(value.bitcastToAPInt().getZExtValue()));
}

static void printString(const char *text) { std::fputs(text, stdout); }
static void printFloat(double value) { std::printf("%g", value); }

template <typename Function>
static void *erase(Function *function) {
  return reinterpret_cast<void *>(function);
}

void mlir::tw::initializeHostTarget() {
  static llvm::once_flag initialized;
  llvm::call_once(initialized, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
}

llvm::orc::SymbolMap
mlir::tw::getJitSymbols(llvm::orc::MangleAndInterner intern) {
#define TILEWORK_SYMBOL(name) {#name, erase(name)},
#define TILEWORK_EMULATOR_SYMBOL(result, name, parameters) TILEWORK_SYMBOL(name)
  // clang-format off
  static const std::pair<const char *, void *> addresses[] = {
      TILEWORK_EMULATOR_FUNCTIONS(TILEWORK_EMULATOR_SYMBOL)
      TILEWORK_SYMBOL(twrtAllocate)
      TILEWORK_SYMBOL(twrtBind)
      TILEWORK_SYMBOL(twrtCounters)
      TILEWORK_SYMBOL(twrtEncodeFloatTensorMap)
      TILEWORK_SYMBOL(twrtEncodeTensorMap)
      TILEWORK_SYMBOL(twrtLaunch)
      TILEWORK_SYMBOL(twrtLaunchFrom)
      TILEWORK_SYMBOL(twrtLogRecords)
      TILEWORK_SYMBOL(twrtOpenLog)
      TILEWORK_SYMBOL(twrtPartials)
      TILEWORK_SYMBOL(twrtPartitions)
      TILEWORK_SYMBOL(twrtRelease)
      TILEWORK_SYMBOL(twrtRequire)
      TILEWORK_SYMBOL(twrtResidentCtas)
      TILEWORK_SYMBOL(twrtTry)
      {"__divti3", erase(+[](__int128_t x, __int128_t y) { return x / y; })},
      {"__modti3", erase(+[](__int128_t x, __int128_t y) { return x % y; })},
      {"__udivti3", erase(+[](__uint128_t x, __uint128_t y) { return x / y; })},
      {"__umodti3", erase(+[](__uint128_t x, __uint128_t y) { return x % y; })},
      {"__extendhfsf2", erase(extend<APFloatBase::IEEEhalf>)},
      {"__truncdfbf2", erase(truncate<APFloatBase::BFloat, double>)},
      {"__truncdfhf2", erase(truncate<APFloatBase::IEEEhalf, double>)},
      {"__truncsfbf2", erase(truncate<APFloatBase::BFloat, float>)},
      {"__truncsfhf2", erase(truncate<APFloatBase::IEEEhalf, float>)},
      {"printBF16", erase(+[](uint16_t bits) { printFloat(widen<APFloatBase::BFloat>(bits)); })},
      {"printClose", erase(+[] { printString(" )"); })},
      {"printComma", erase(+[] { printString(", "); })},
      {"printF16", erase(+[](uint16_t bits) { printFloat(widen<APFloatBase::IEEEhalf>(bits)); })},
      {"printF32", erase(+[](float value) { printFloat(value); })},
      {"printF64", erase(printFloat)},
      {"printI64", erase(+[](int64_t value) { std::printf("%" PRId64, value); })},
      {"printNewline", erase(+[] { printString("\n"); })},
      {"printOpen", erase(+[] { printString("( "); })},
      {"printString", erase(printString)},
      {"printU64", erase(+[](uint64_t value) { std::printf("%" PRIu64, value); })},
  };
  // clang-format on
#undef TILEWORK_EMULATOR_SYMBOL
#undef TILEWORK_SYMBOL
  llvm::orc::SymbolMap symbols;
  for (auto [name, address] : addresses)
    symbols[intern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                             llvm::JITSymbolFlags::Exported};
  return symbols;
}
