//===- Tools.h - The command-line tools as functions ------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_TOOLS_TOOLS_H
#define TILEWORK_LIB_TOOLS_TOOLS_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::tw {

// Each is the `main` of a tool. A process can run only one of them, and once.

int optMain(int argc, char **argv);
int compileMain(int argc, char **argv);
int lspServerMain(int argc, char **argv);
int runMain(int argc, char **argv);
int scheduleMain(int argc, char **argv);

/// `tilework-schedule` with the scheduler parts of further dialects.
int scheduleMain(int argc, char **argv, DialectRegistry &registry);
/// `tilework-opt` with further dialects, and the passes that are registered.
int optMain(int argc, char **argv, DialectRegistry &registry);

} // namespace mlir::tw

#endif // TILEWORK_LIB_TOOLS_TOOLS_H
