//===- TransformOps.td - Ops of the transform dialect ------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_FRONTEND_TRANSFORMOPS_TD
#define TILEWORK_FRONTEND_TRANSFORMOPS_TD

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TW_AnyScheduler : Attr<CPred<"::llvm::isa<::mlir::tw::SchedulerAttr>($_self)">,
                           "a `#tw.scheduler`"> {
  let storageType = "::mlir::tw::SchedulerAttr";
  let returnType = storageType;
  let convertFromStorage = "$_self";
}

def TW_ToKernelOp : Op<Transform_Dialect, "tw.to_kernel", [
    FunctionalStyleTransformOpTrait, MemoryEffectsOpInterface, ReportTrackingListenerFailuresOpTrait,
    DeclareOpInterfaceMethods<TransformOpInterface>]> {
  let summary = "turn ops into kernels, under a given tile and scheduler";
  let description = [{
    Takes `linalg` ops and `scf.forall` loops on memrefs, and does with each what
    `tw-form-kernels` does, fusion included. A contraction's tile is its M, N and K. That of
    other `linalg` ops is rows and columns, and a loop takes none. What is left out is chosen.
    Only a contraction takes a split or a cluster.

    Consumes the handle, and returns one to the kernels. Other handles to ops that are
    fused become empty. An op that cannot be converted is a silenceable failure.

    ```text
    %kernel = transform.tw.to_kernel %matmul tile [128, 128, 64]
        scheduler(#tw.scheduler<split = stream_k>) : (!transform.any_op) -> !transform.any_op
    ```
  }];
  let arguments = (ins
    TransformHandleTypeInterface:$target,
    DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$tile,
    OptionalAttr<TW_AnyScheduler>:$scheduler,
    DefaultValuedStrAttr<StrAttr, "sm_90a">:$chip,
    DefaultValuedAttr<I64Attr, "132">:$ctas);
  let results = (outs TransformHandleTypeInterface:$kernels);
  let assemblyFormat = [{
    $target (`tile` $tile^)? (`scheduler` `(` qualified($scheduler)^ `)`)? attr-dict
    `:` functional-type(operands, results)
  }];
}

def TW_SetSchedulerOp : Op<Transform_Dialect, "tw.set_scheduler", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<TransformOpInterface>]> {
  let summary = "change the scheduler of kernels";
  let description = [{
    Does for each `tw.kernel` what `tw-set-scheduler` does, with the same checks. The
    handle stays valid.

    ```text
    transform.tw.set_scheduler %kernel to(#tw.scheduler<dispatch = queue>) : !transform.any_op
    ```
  }];
  let arguments = (ins TransformHandleTypeInterface:$target, TW_AnyScheduler:$scheduler);
  let assemblyFormat = "$target `to` `(` qualified($scheduler) `)` attr-dict `:` type($target)";
}

#endif // TILEWORK_FRONTEND_TRANSFORMOPS_TD
