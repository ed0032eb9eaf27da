//===- Runtime.h - What generated host code calls ---------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_ABI_RUNTIME_H
#define TILEWORK_ABI_RUNTIME_H

#include <cstdint>

namespace tilework {

/// Generated code fills this and the next struct as arrays of i64.
struct LaunchShape {
  int64_t grid[3];
  int64_t cluster[3];
  int64_t block[3];
  int64_t sharedBytes;
  /// Whether all CTAs must be resident at once.
  int64_t isCooperative;
  /// Whether the kernel itself waits for the one before it in its stream.
  int64_t startsEarly;
};

/// The operands and attributes of `twnv.tensor_map`.
struct TensorMapSpec {
  static constexpr unsigned kMaxRank = 5;
  static constexpr int64_t kMaxBoxExtent = 256;
  /// The alignment of the address and of each stride.
  static constexpr int64_t kAlignment = 16;
  /// The address of an empty tensor, which a device may replace.
  static constexpr int64_t kNowhere = kAlignment;

  int64_t address;
  int64_t rank;
  int64_t elementBytes;
  int64_t swizzleBytes;
  int64_t sizes[kMaxRank];
  /// The stride of each dimension but the first.
  int64_t strides[kMaxRank - 1];
  int64_t box[kMaxRank];
  /// If not 0, replaces the extent `getLoweredDim` of the box.
  int64_t lines;
  /// What elements are when TMA adds them, as the driver numbers it.
  enum FloatType : uint8_t { kInteger = 0, kF16 = 6, kF32 = 7, kBF16 = 9 };

  unsigned getLoweredDim() const { return rank > 2 && box[2] > 1 ? 2 : 1; }
};

/// A TMA descriptor, whose contents only the device knows.
struct alignas(64) TensorMap {
  unsigned char bytes[128];
};

} // namespace tilework

// These work on the launch that this thread is running; see `runHostFunction`.
// One that fails does not return, but leaves the generated code, or the body of
// the innermost `twrtTry`.
extern "C" {

/// Calls `body`, and returns 0 if anything has failed by its end, or else 1.
int32_t twrtTry(void (*body)(void **), void **arguments);

/// Fails unless `holds`. Each `{}` in the message stands for one of `values`.
void twrtRequire(int32_t holds, const char *message, const int64_t *values,
                 int32_t count);

/// Returns the device's pointer to the first element of a strided array, which
/// has a size and a stride in elements for each dimension.
void *twrtBind(void *first, int64_t elementBytes,
               const int64_t *sizesAndStrides, int64_t rank);

int32_t twrtResidentCtas(const char *module, const char *kernel,
                         const tilework::LaunchShape *shape);

int32_t twrtPartitions();

int32_t *twrtCounters(int64_t count);
float *twrtPartials(int64_t count);

/// These are `gpu.alloc` and `gpu.dealloc`. The memory is aligned to 256 bytes,
/// and lasts no longer than the call of host code, even if that fails.
void *twrtAllocate(int64_t bytes);
void twrtRelease(void *data);

/// Return the two results of `tw.log`.
void *twrtOpenLog(const char *const *texts);
void *twrtLogRecords();

void twrtEncodeTensorMap(tilework::TensorMap *map,
                         const tilework::TensorMapSpec *spec);
/// The same for a map through which TMA adds; `type` is a `FloatType`.
void twrtEncodeFloatTensorMap(tilework::TensorMap *map,
                              const tilework::TensorMapSpec *spec,
                              int32_t type);

/// `parameters` points at each argument of the kernel, as for `cuLaunchKernel`.
void twrtLaunch(const char *module, const char *kernel,
                const tilework::LaunchShape *shape, void **parameters);

/// The same. If the launch is refused, the message names `where` it stands.
void twrtLaunchFrom(const char *where, const char *module, const char *kernel,
                    const tilework::LaunchShape *shape, void **parameters);
}

#endif // TILEWORK_ABI_RUNTIME_H
