//===- Registration.h - All that the tools know -----------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_COMPILER_REGISTRATION_H
#define TILEWORK_COMPILER_REGISTRATION_H

namespace mlir {
class DialectRegistry;

namespace tw {

/// Registers our dialects, the upstream ones that they lower to, and the
/// extensions and translations that the pipelines need.
void registerDialects(DialectRegistry &registry);

/// Registers our passes and pipelines.
void registerPasses();

} // namespace tw
} // namespace mlir

#endif // TILEWORK_COMPILER_REGISTRATION_H
