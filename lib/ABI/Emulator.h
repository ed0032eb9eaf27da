//===- Emulator.h - What emulated device code calls -------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_LIB_ABI_EMULATOR_H
#define TILEWORK_LIB_ABI_EMULATOR_H

#include <cstddef>
#include <cstdint>

namespace tilework::emulator {

/// Appended to a kernel's name to give its entry point.
constexpr char kEntrySuffix[] = ".entry";
/// Takes a pointer to each argument, as `cuLaunchKernel` does.
using KernelEntry = void (*)(void **parameters);

/// Shared memory starts here, as on the hardware. Static variables come first.
constexpr uint32_t kSharedStart = 1024;

/// What a kernel's code asks of the chip. Generated code fills it as an array.
struct KernelNeeds {
  /// The room for the shared variables of the kernel's whole module, and the
  /// bytes of those that the kernel uses.
  int64_t staticSharedRoom, staticSharedBytes;
  int64_t parameterBytes;
  /// The size of the CTA that it is compiled for, or 0.
  int64_t threads;
};

/// A static array in shared memory.
struct SharedArray {
  int64_t address, bytes;
};

/// PTX's special registers. Those with an x, y and z take three values.
enum class SpecialRegister : uint8_t {
  ThreadIndex = 0,
  CtaSize = 3,
  CtaIndex = 6,
  GridSize = 9,
  ClusterIndex = 12,
  NumClusters = 15,
  IndexInCluster = 18,
  ClusterSize = 21,
  RankInCluster = 24,
  Lane,
  WarpSize,
  Sm,
};

enum class ShuffleKind : uint8_t { Butterfly, Up, Down, Index };

/// The bits of the `flags` of `twemuMfma`, `twemuMma` and `twemuWgmma`.
enum MmaFlags : uint8_t {
  kBfloat16 = 1,
  kTransposeA = 2,
  kTransposeB = 4,
  kE4m3 = 8,
  kRegisterA = 16,
  kE5m2 = 32
};

/// The bits of the `flags` of the `twemuTensor` functions.
enum Tcgen05Flags : uint8_t {
  /// `.cta_group::2`.
  kPair = 1,
  /// For an MMA: its kind, if not `f16`, and whether A is in tensor memory.
  kKindF8f6f4 = 2,
  kTensorA = 4,
  /// For a commit: `.multicast::cluster`.
  kHasMask = 8
};

/// The shapes of `tcgen05.ld` and `tcgen05.st`.
enum class TensorShape : uint8_t {
  Lanes32Bits32,
  Lanes16Bits128,
  Lanes16Bits256
};

/// The bits of the `flags` of `twemuAccess` and `twemuFence`.
enum AccessFlags : uint16_t {
  kRead = 1,
  kWrite = 2,
  kInShared = 4,
  kAtomic = 8,
  kAcquire = 16,
  kRelease = 32,
  /// It orders memory only within the CTA.
  kCtaScope = 64,
  /// It may be how the thread waits for another, so others get to run.
  kMayWait = 128,
  /// It is a plain store of constant zeros.
  kZeros = 256
};

/// The bits of the `flags` of `twemuFenceProxy`: what TMA is to see.
enum ProxyFlags : uint8_t {
  kFenceShared = 1,
  kFenceGlobal = 2,
  kFenceMbarriers = 4
};

} // namespace tilework::emulator

// Each function stands for the instruction of its name, run by the current
// emulated thread. `where` is the source location. Shared-memory addresses are
// 32-bit, as in PTX.
#define TILEWORK_EMULATOR_FUNCTIONS(X)                                         \
  /* `needs` is a `KernelNeeds`, and then `arrays` times a `SharedArray`. */   \
  X(void, twemuEnter,                                                          \
    (const char *where, const int64_t *needs, uint32_t arrays))                \
  /* Comes before each call of a device function. */                           \
  X(void, twemuCall, (const char *where))                                      \
  X(void, twemuAudit,                                                          \
    (const char *where, const char *event, const int64_t *values))             \
  X(uint32_t, twemuReadRegister, (const char *where, uint32_t which))          \
  /* Checks an access and returns the host's pointer for it. The address */    \
  /* is an offset from the pointer `base`, which says what array is meant. */  \
  X(void *, twemuAccess,                                                       \
    (const char *where, uint64_t base, uint64_t address, uint32_t bytes,       \
     uint32_t alignment, uint32_t flags))                                      \
  X(void, twemuFence, (const char *where, uint32_t flags))                     \
  X(void, twemuFenceProxy, (const char *where, uint32_t flags))                \
  X(uint64_t, twemuReadClock, (const char *where))                             \
  X(void, twemuSleep, (const char *where))                                     \
  X(void, twemuMark,                                                           \
    (const char *where, const char *role, const char *item,                    \
     const int32_t *values, uint32_t count))                                   \
  X(uint32_t, twemuPrintf,                                                     \
    (const char *where, const char *format, const char *arguments))            \
  X(void, twemuAssert,                                                         \
    (const char *where, uint32_t holds, const char *message))                  \
  X(void, twemuWarpSync, (const char *where, uint32_t mask))                   \
  X(uint32_t, twemuElect, (const char *where))                                 \
  /* The upper half of the result says whether the source lane is valid. */    \
  X(uint64_t, twemuShuffle,                                                    \
    (const char *where, uint32_t kind, uint32_t mask, uint32_t value,          \
     uint32_t offset, uint32_t maskAndClamp))                                  \
  /* A count of 0 means the whole CTA. Returns whether any vote holds. */      \
  X(uint32_t, twemuBarrier,                                                    \
    (const char *where, uint32_t id, uint32_t count, uint32_t vote))           \
  X(void, twemuClusterArrive, (const char *where, uint32_t isRelaxed))         \
  X(void, twemuClusterWait, (const char *where))                               \
  /* Returns the address of an offset in this CTA's shared memory. */          \
  X(uint32_t, twemuLocateShared, (const char *where, uint32_t offset))         \
  X(uint32_t, twemuMapa, (const char *where, uint32_t address, uint32_t rank)) \
  X(void, twemuMbarrierInit,                                                   \
    (const char *where, uint32_t address, uint32_t count))                     \
  X(void, twemuMbarrierArrive,                                                 \
    (const char *where, uint32_t address, uint32_t count,                      \
     uint32_t expectedBytes))                                                  \
  X(void, twemuMbarrierWait,                                                   \
    (const char *where, uint32_t address, uint32_t parity,                     \
     const char *awaited))                                                     \
  X(uint32_t, twemuMbarrierTry,                                                \
    (const char *where, uint32_t address, uint32_t parity))                    \
  /* A mask of 0 means no multicast. */                                        \
  X(void, twemuTmaLoad,                                                        \
    (const char *where, const void *map, const int32_t *coordinates,           \
     uint32_t rank, uint32_t destination, uint32_t barrier, uint32_t mask,     \
     uint32_t isPair))                                                         \
  X(void, twemuTmaStore,                                                       \
    (const char *where, const void *map, const int32_t *coordinates,           \
     uint32_t rank, uint32_t source, uint32_t adds))                           \
  X(void, twemuBulkCommit, (const char *where))                                \
  X(void, twemuBulkWait,                                                       \
    (const char *where, uint32_t inFlight, uint32_t onlyReads))                \
  /* These four are cp.async. `isCounted` is its `noinc`. */                   \
  X(void, twemuCopy,                                                           \
    (const char *where, uint32_t destination, uint64_t source, uint32_t bytes, \
     uint32_t sourceBytes))                                                    \
  X(void, twemuCopyArrive,                                                     \
    (const char *where, uint32_t address, uint32_t isCounted))                 \
  X(void, twemuCopyCommit, (const char *where))                                \
  X(void, twemuCopyWait, (const char *where, uint32_t inFlight))               \
  X(void, twemuLoadMatrix,                                                     \
    (const char *where, uint32_t address, uint32_t *matrices, uint32_t count,  \
     uint32_t transpose))                                                      \
  X(void, twemuMma,                                                            \
    (const char *where, const void *a, const void *b, float *accumulator,      \
     uint32_t flags))                                                          \
  /* These nine are tcgen05. `a` is a descriptor, or an address. */            \
  X(void, twemuTensorAllocate,                                                 \
    (const char *where, uint32_t result, uint32_t columns, uint32_t flags))    \
  X(void, twemuTensorFree,                                                     \
    (const char *where, uint32_t address, uint32_t columns, uint32_t flags))   \
  X(void, twemuTensorRelinquish, (const char *where, uint32_t flags))          \
  X(void, twemuTensorLoad,                                                     \
    (const char *where, uint32_t address, uint32_t *registers, uint32_t count, \
     uint32_t shape))                                                          \
  X(void, twemuTensorStore,                                                    \
    (const char *where, uint32_t address, uint32_t *registers, uint32_t count, \
     uint32_t shape))                                                          \
  X(void, twemuTensorWait, (const char *where, uint32_t isStore))              \
  X(void, twemuTensorFence, (const char *where, uint32_t isAfterSync))         \
  X(void, twemuTensorMma,                                                      \
    (const char *where, uint32_t d, uint64_t a, uint64_t b,                    \
     uint32_t descriptor, uint32_t accumulates, uint32_t flags))               \
  X(void, twemuTensorCommit,                                                   \
    (const char *where, uint32_t barrier, uint32_t mask, uint32_t flags))      \
  /* These three are clusterlaunchcontrol. An `answer` has 16 bytes. */        \
  X(void, twemuTryCancel,                                                      \
    (const char *where, uint32_t destination, uint32_t barrier,                \
     uint32_t isMulticast))                                                    \
  X(uint32_t, twemuIsCanceled, (const char *where, const void *answer))        \
  X(uint32_t, twemuGetCanceled,                                                \
    (const char *where, const void *answer, uint32_t dim))                     \
  /* These four are AMD's. The first two are mbcnt and ds_bpermute. */         \
  X(uint32_t, twemuCountLanes,                                                 \
    (const char *where, uint32_t mask, uint32_t sum, uint32_t isHigh))         \
  X(uint32_t, twemuPermute,                                                    \
    (const char *where, uint32_t address, uint32_t value))                     \
  X(void, twemuBufferLoad,                                                     \
    (const char *where, uint64_t base, uint64_t size, uint32_t offset,         \
     void *result, uint32_t bytes))                                            \
  X(void, twemuMfma,                                                           \
    (const char *where, const void *a, const void *b, float *accumulator,      \
     uint32_t side, uint32_t flags))                                           \
  X(void, twemuStoreMatrix,                                                    \
    (const char *where, uint32_t address, uint32_t *matrices, uint32_t count,  \
     uint32_t transpose))                                                      \
  /* `a` points at a descriptor, or at four registers. */                      \
  X(void, twemuWgmma,                                                          \
    (const char *where, const void *a, uint64_t b, float *accumulator,         \
     uint32_t n, uint32_t accumulate, uint32_t flags))                         \
  /* Returns the number of the commit group that the last MMA is in. */        \
  X(uint32_t, twemuCommitGroup, (const char *where))                           \
  /* These take the commit group that registers come from, or 0. */            \
  X(void, twemuUseRegisters, (const char *where, uint32_t commitGroup))        \
  X(void, twemuReadAccumulator, (const char *where, uint32_t commitGroup))     \
  /* Names the registers that the next wgmma reads for as long as it runs. */  \
  X(void, twemuHoldRegisters,                                                  \
    (const char *where, const std::byte *registers, uint32_t bytes))           \
  X(void, twemuWgmmaFence, (const char *where))                                \
  X(void, twemuWgmmaCommit, (const char *where))                               \
  X(void, twemuWgmmaWait, (const char *where, uint32_t inFlight))

extern "C" {
#define TILEWORK_DECLARE(result, name, parameters) result name parameters;
TILEWORK_EMULATOR_FUNCTIONS(TILEWORK_DECLARE)
#undef TILEWORK_DECLARE
}

#endif // TILEWORK_LIB_ABI_EMULATOR_H
