//===- Standalone.h - The code behind a kernel's library --------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `tilework-compile --emit=shared` forwards a library's functions to these.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_RUNTIME_STANDALONE_H
#define TILEWORK_LIB_RUNTIME_STANDALONE_H

#include <cstddef>
#include <cstdint>

namespace tilework::standalone {

struct Kernel;

/// What a generated `arguments` struct holds before the kernel's own.
struct Options {
  int64_t maxCtas, partitions, disablePdl;
};

/// The parts that differ between libraries.
struct Library {
  const char *abi;
  const char *serializedKernel;
  size_t serializedBytes;
  void (*entry)(void **);
  /// The constant arrays that host code passes to kernels.
  const std::byte *constantsBegin, *constantsEnd;
};

// These return 0, or a `Status::Code`.

int create(const Library &library, const char *abi, int device,
           Kernel **kernel) noexcept;
int measureWorkspace(Kernel *kernel, const void *arguments,
                     size_t *bytes) noexcept;
int launch(Kernel *kernel, const void *arguments, void *workspace, size_t bytes,
           void *stream) noexcept;

void destroy(Kernel *kernel) noexcept;
const char *getError() noexcept;

} // namespace tilework::standalone

#endif // TILEWORK_LIB_RUNTIME_STANDALONE_H
