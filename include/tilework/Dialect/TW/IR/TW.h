//===- TW.h - The tw dialect ------------------------------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_TW_H
#define TILEWORK_DIALECT_TW_IR_TW_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TensorEncoding.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "tilework/Dialect/TW/IR/SpaceReference.h"
#include "tilework/Dialect/TW/IR/WorkItem.h"
#include "tilework/Layout/RegisterLayout.h"
#include "tilework/Layout/SharedLayout.h"

namespace mlir::tw {
class ReductionBuilder;
class ScheduleBuilder;
class ScheduleOp;
class SchedulerAttr;

/// What rings, queues, the tensor cores and launch checks read and write.
struct PipelineState : SideEffects::Resource::Base<PipelineState> {
  StringRef getName() final { return "<PipelineState>"; }
};

/// Which threads run an op together. An op that reads this is not moved into a
/// branch.
struct ActiveThreads : SideEffects::Resource::Base<ActiveThreads> {
  StringRef getName() final { return "<ActiveThreads>"; }
};

/// The op needs a `tw.role` around it. `tw-check-kernels` checks that, since a
/// function may be inlined into one.
template <typename ConcreteType>
struct InRole : OpTrait::TraitBase<ConcreteType, InRole> {};

/// The op is a producer of the ring that it uses, and fills one slot.
template <typename ConcreteType>
struct FillsSlot : OpTrait::TraitBase<ConcreteType, FillsSlot> {};

/// The op is a consumer of the ring that it uses, and takes one slot.
template <typename ConcreteType>
struct TakesSlot : OpTrait::TraitBase<ConcreteType, TakesSlot> {};

/// The op fills a slot with asynchronous copies from memory.
template <typename ConcreteType>
struct CopiesAsync : OpTrait::TraitBase<ConcreteType, CopiesAsync> {};

/// The op passes values between all lanes of its tiles' layouts, so a warp must
/// have that many.
template <typename ConcreteType>
struct SpansWarp : OpTrait::TraitBase<ConcreteType, SpansWarp> {};

/// Sets of threads, each within the next. Without roles, the last three are
/// the same.
enum class ThreadScope : uint8_t { Thread, Warp, Replica, Role, Cta };

/// What an op asks of the threads that run it together.
struct CollectiveRules {
  /// The threads that must all run the op, or none of them.
  ThreadScope scope = ThreadScope::Thread;
  /// The operands on which those threads must agree, and what to call them.
  // NOLINTNEXTLINE(readability-redundant-member-init): callers may omit it.
  SmallVector<Value> uniformOperands = {};
  StringRef operandsName = {};
  /// Whether the lanes of a warp may give different operands all the same.
  bool takesOperandsByLane = false;
  /// Likewise for all threads.
  bool takesOperandsByThread = false;
};

/// The bits of a source's entry in the `multicast` of `tw.ring.fill`.
enum ClusterAxis : uint8_t { kAlongM = 1, kAlongN = 2 };

/// Returns true if `type` is a tensor with a tw layout.
bool isTile(Type type);

/// Returns the digits of a register tile or Q buffer.
RegisterLayout getLayout(Type tile);
/// Returns the layout of a register tile, of a pending one or of a Q buffer's
/// fragments, or null for another type.
Attribute getLayoutAttr(Type type);

/// Returns the type that has one `element` for each row of a matrix, or with
/// `dim` 1 for each column. Returns null if its layout has none.
RankedTensorType getLinesType(RankedTensorType matrix, unsigned dim,
                              Type element);

/// Returns the vector that holds one thread's fragment of a register tile or Q
/// buffer.
VectorType getShareType(Type tile);

/// Returns which of a memref's last two dimensions has the static stride 1.
std::optional<unsigned> getContiguousDim(MemRefType type);

/// Returns `along_n`.
Attribute getDefaultMatrixOrder(MLIRContext *context);

/// Returns the version of the dialect that wrote the bytecode being read.
uint64_t getBytecodeVersion(DialectBytecodeReader &reader);
} // namespace mlir::tw

#include "tilework/Dialect/TW/IR/TWDialect.h.inc"
#include "tilework/Dialect/TW/IR/TWEnums.h.inc"

#include "tilework/Dialect/TW/IR/SchedulerInterfaces.h.inc"
#include "tilework/Dialect/TW/IR/TWAttrInterfaces.h.inc"
#include "tilework/Dialect/TW/IR/TWOpInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "tilework/Dialect/TW/IR/TWAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "tilework/Dialect/TW/IR/TWTypes.h.inc"

#define GET_OP_CLASSES
#include "tilework/Dialect/TW/IR/TWOps.h.inc"

namespace mlir::tw {
/// Parses the keys of a scheduler, with or without `#tw.scheduler<>` around
/// them. Reports an error and returns null on failure.
SchedulerAttr parseScheduler(StringRef text, MLIRContext &context);

/// Set and get the `tw.waits_for` of a wait, or of a loop that spins.
void setAwaited(Operation *op, const Twine &awaited);
StringAttr getAwaited(Operation *op);
} // namespace mlir::tw

#endif // TILEWORK_DIALECT_TW_IR_TW_H
