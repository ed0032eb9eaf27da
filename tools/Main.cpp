//===- Main.cpp - The entry point of every tool ---------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "tilework-c/Program.h"

int main(int argc, char **argv) {
  return tileworkToolMain(TILEWORK_TOOL, argc, argv);
}
