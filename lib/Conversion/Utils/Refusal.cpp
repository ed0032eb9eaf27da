//===- Refusal.cpp - Errors in terms of the source ------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Refusal.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Threading.h"

using namespace mlir;

static StringRef findWayOut(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Cases(
          {"gpu.alloc", "gpu.dealloc", "gpu.memcpy", "gpu.memset", "gpu.wait"},
          "pass host memrefs to a synchronous launch, which copies them as "
          "needed; only kernels may access what gpu.alloc returns")
      .Cases({"gpu.global_id", "gpu.num_subgroups", "gpu.subgroup_id",
              "gpu.subgroup_size"},
             "compute it from gpu.thread_id, gpu.block_id and gpu.block_dim")
      .Cases({"gpu.rotate", "gpu.subgroup_broadcast"}, "use gpu.shuffle")
      .Case("memref.atomic_rmw", "use llvm.cmpxchg in a loop")
      .Case("vector.print", "use gpu.printf")
      .StartsWith("gpu.subgroup_mma", "use tw.mma")
      .Case("vector.contract", "use tw.mma, or vector.fma")
      .StartsWith("vector.transfer",
                  "use tw.load and tw.store, or vector.load and vector.store")
      .StartsWith("vector.",
                  "use vectors of one dimension and of 16- to 64-bit elements, "
                  "or vector.extract and vector.insert")
      .StartsWith(
          "arith.",
          "use scalars, vectors or register tiles of f32, f64, i32 or i64")
      .StartsWith("math.",
                  "use scalars, vectors or register tiles of f32 or f64")
      .StartsWith(
          "memref.",
          "use memref.load and memref.store on a strided memref of numbers")
      .StartsWith(
          "scf.",
          "use scf.for, scf.while or scf.if, on numbers, vectors and tiles")
      .Case("func.func", "use numbers, vectors and memrefs; tilework-opt "
                         "--tw-from-upstream converts linalg on tensors")
      .StartsWith("complex.", "expand it with tilework-opt --tw-from-upstream")
      .StartsWith("linalg.", "convert it with tilework-opt --tw-from-upstream")
      .StartsWith("tw.", "docs/reference/tw.md says where it may stand")
      .Default("write it with the ops of arith, scf, memref and tw, on "
               "numbers, vectors and tiles");
}

namespace {
/// What an error says of an op. The op itself may be gone by then.
struct Description {
  OperationName name;
  Type type;
};

/// Holds back the errors that MLIR reports from within a conversion, and
/// refuses the op at the first one's location instead.
class Refuser {
public:
  explicit Refuser(Operation *root) : context(root->getContext()) {
    root->walk<WalkOrder::PreOrder>([&](Operation *op) {
      TypeRange types = op->getNumResults() ? TypeRange(op->getResults())
                                            : TypeRange(op->getOperands());
      ops[op->getLoc()].push_back(
          {op->getName(), types.empty() ? Type() : types.front()});
    });
  }

  /// Runs `step`. Errors for which `isInternal` fails are meant for the user.
  LogicalResult run(function_ref<LogicalResult()> step,
                    function_ref<bool(StringRef)> isInternal, StringRef where) {
    std::optional<Location> loc;
    std::string message;
    bool isExplained = false;
    {
      // Other threads may be converting other GPU modules.
      ScopedDiagnosticHandler handler(
          context, [&, thread = llvm::get_threadid()](Diagnostic &diagnostic) {
            if (llvm::get_threadid() != thread ||
                diagnostic.getSeverity() != DiagnosticSeverity::Error)
              return failure();
            if (!isInternal(diagnostic.str())) {
              isExplained = true;
              return failure();
            }
            if (!loc) {
              loc = diagnostic.getLocation();
              message = diagnostic.str();
            }
            return success();
          });
      if (succeeded(step()))
        return success();
    }
    if (loc && !isExplained)
      refuse(*loc, message, where);
    return failure();
  }

private:
  void refuse(Location loc, StringRef message, StringRef where) {
    ArrayRef<Description> candidates = ops[loc];
    if (candidates.empty()) {
      emitError(loc) << "this cannot be lowered " << where << "; "
                     << findWayOut("");
      return;
    }
    const Description *named =
        llvm::find_if(candidates, [&](const Description &op) {
          return message.contains(("'" + op.name.getStringRef() + "'").str());
        });
    const Description &op =
        named == candidates.end() ? candidates.front() : *named;
    InFlightDiagnostic error = emitError(loc) << "'" << op.name << "' op ";
    if (op.type)
      error << "of " << op.type << " ";
    error << "has no lowering " << where << "; "
          << findWayOut(op.name.getStringRef());
  }

  MLIRContext *context;
  DenseMap<Location, SmallVector<Description, 1>> ops;
};
} // namespace

LogicalResult tw::convertOrRefuse(Operation *root,
                                  const ConversionTarget &target,
                                  const FrozenRewritePatternSet &patterns,
                                  StringRef where) {
  return Refuser(root).run(
      [&] { return applyPartialConversion(root, target, patterns); },
      [](StringRef message) {
        return message.starts_with("failed to legalize");
      },
      where);
}

LogicalResult tw::convertToLLVMOrRefuse(Operation *root,
                                        const ConversionTarget &target,
                                        const FrozenRewritePatternSet &patterns,
                                        StringRef where) {
  return Refuser(root).run(
      [&] {
        return success(
            succeeded(applyPartialConversion(root, target, patterns)) &&
            succeeded(verify(root)));
      },
      [](StringRef) { return true; }, where);
}
