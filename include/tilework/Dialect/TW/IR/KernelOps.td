//===- KernelOps.td - Kernels and warp roles ---------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_KERNELOPS_TD
#define TILEWORK_DIALECT_TW_IR_KERNELOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "tilework/Dialect/TW/IR/SourceAttrs.td"
include "tilework/Dialect/TW/IR/TWOpBase.td"

def TW_KernelOp : TW_Op<"kernel", [
    AutomaticAllocationScope, FunctionOpInterface, HasParent<"::mlir::ModuleOp">,
    IsolatedFromAbove, NoTerminator, SingleBlock,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "a GPU kernel together with its launch";
  let description = [{
    Takes strided memrefs and scalars, outputs last. Argument names are kept,
    and messages and tools use them.

    Ops directly under the kernel that depend only on its arguments run once on
    the host. The others run on every thread. The body ends with its `tw.role`
    ops, if any; without roles a CTA has `threads` threads, one by default. The
    grid comes from the kernel's `tw.schedule` or `tw.grid`, and is one CTA if
    it has neither.

    A `memref.alloca` in the workgroup address space is one array for the CTA,
    wherever it appears. `shared_bytes` is the size of `gpu.dynamic_shared_memory`,
    and lowering adds what the roles and rings need.

    ```mlir
    tw.kernel @answer(%out: memref<1xi32>) {
      %first = arith.constant 0 : index
      %value = arith.constant 42 : i32
      memref.store %value, %out[%first] : memref<1xi32>
    }
    ```
  }];
  let arguments = (ins
    Arg<SymbolNameAttr, "name of the kernel">:$sym_name,
    Arg<TypeAttrOf<FunctionType>, "types of the arguments; there are no results">:$function_type,
    Arg<StrArrayAttr, "name of each argument">:$arg_names,
    Arg<OptionalAttr<ConfinedAttr<I32Attr, [IntMinValue<1>, IntMaxValue<1024>]>>,
        "threads of a CTA that has no roles">:$threads,
    Arg<OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>,
        "bytes of dynamic shared memory">:$shared_bytes,
    Arg<OptionalAttr<DictArrayAttr>, "attributes of each argument">:$arg_attrs,
    Arg<OptionalAttr<DictArrayAttr>,
        "required by the function interface; a kernel has no results">:$res_attrs);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() {
      return getFunctionType().getInputs();
    }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return {}; }
    ::mlir::Region *getCallableRegion() { return &getBodyRegion(); }

    static bool isArgumentType(::mlir::Type type);

    /// Returns the name of `value` if it is an argument of this kernel.
    std::optional<::llvm::StringRef> getArgumentName(::mlir::Value value);
  }];
}

def TW_RoleOp : TW_Op<"role", [
    HasParent<"KernelOp">, NoTerminator, RecursiveMemoryEffects, SingleBlock,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "warp specialization: code that only some warps run";
  let description = [{
    The roles of a kernel run at the same time, each on `warps` warps of its
    own. With `(%g of N)` there are `N` replicas of the role, and `%g` counts
    them. A role captures scalars and handles, never register tiles.

    `regs` is the number of registers per thread. Without it, a role with no
    register tile gets few and the others share the rest. Only `sm_90a` and
    `sm_100a+tcgen05` can reallocate registers; elsewhere all roles get the
    same. `regs 0` is the same as leaving it out, which lets a parameter decide.

    With `teams N` after `warps`, N copies of the role take turns at the items of its
    `tw.for_each_work`. One team's epilogue then runs beside another's MMAs, which is
    known as ping-pong. `tw-expand-teams` has the rules.

    ```mlir
    tw.kernel @roles() {
      tw.role "load" warps 1 regs 40 {
        gpu.printf "loading\n"
      }
      tw.role "math" (%g of 2) warps 4 {
        gpu.printf "replica %d\n", %g : i32
      }
    }
    ```
  }];
  let arguments = (ins
    Arg<StrAttr, "name in diagnostics, reports and traces">:$role_name,
    Arg<ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<32>]>, "number of replicas">:$replicas,
    Arg<ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<32>]>, "warps of each replica">:$warps,
    Arg<OptionalAttr<I64Attr>, "registers per thread">:$regs,
    TW_NewProp<I64Prop, "1", 3>:$teams);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Returns the replica's index, or null if the role does not name it.
    ::mlir::Value getReplicaIndex() {
      return getBody()->args_empty() ? ::mlir::Value() : getBody()->getArgument(0);
    }
    int64_t getTotalWarps() { return getReplicas() * getWarps(); }
  }];
}

def TW_RoleThreadOp : TW_NamedOp<"role.thread", ["thread"], [TW_InRole, Pure]> {
  let summary = "the index of this thread in its role";
  let description = "Counts through all replicas of the role.";
  let results = (outs I32:$index);
  let assemblyFormat = "attr-dict";
}

def TW_RoleBarrierOp : TW_Op<"role.barrier", [TW_InRole, TW_Collective, TW_Synchronizes]> {
  let summary = "wait for all threads of a role's replica";
  let description = [{
    What each of them wrote before is then visible to the others. With
    `across_replicas` it waits for the whole role, and `gpu.barrier` for the other roles too.

    ```mlir
    tw.kernel @sync() {
      tw.role "pair" (%g of 2) warps 4 {
        tw.role.barrier
      }
    }
    ```
  }];
  let arguments = (ins TW_Flag:$across_replicas);
  let assemblyFormat = "(`across_replicas` $across_replicas^)? attr-dict";
}

def TW_IncludeOp : TW_Op<"include",
    [HasParent<"KernelOp">, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "end a kernel with another file's, and replace functions of that";
  let description = [{
    `tw-link` puts the body of the source's kernel in this op's place. The op is
    the last of its kernel, which takes over `threads` and `shared_bytes`.

    `with {name = @own}` makes the included code call `@own` wherever it called the
    source's function `@name`. The two have the same type, except that `@own` may take
    all further operands of this op after its others. So a kernel of the library
    can run your epilogue, on arrays that it knows nothing of.

    ```mlir
    #gemm = #tw.source<"matmul.mlir", {BN = 128}>
    !matrix = !tw.matrix<bf16>
    tw.kernel @gram(%A: !matrix, %C: !matrix) {
      tw.include #gemm @matmul(%A, %A, %C) : !matrix, !matrix, !matrix
    }
    ```
  }];
  let arguments = (ins
    Arg<TW_SourceAttr, "file that has the kernel">:$source,
    Arg<SymbolNameAttr, "name of the kernel there">:$kernel,
    Arg<Variadic<AnyType>, "the kernel's arguments, and then further ones">:$arguments,
    Arg<OptionalAttr<DictionaryAttr>,
        "by the name of a function there, the one that replaces it">:$replacements);
  let assemblyFormat = [{
    qualified($source) $kernel `(` $arguments `)` (`with` $replacements^)? attr-dict-with-keyword
    (`:` type($arguments)^)?
  }];
  let hasVerifier = 1;
}

def TW_LaunchOp : TW_Op<"launch",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "launch a `tw.kernel` from host code";
  let description = [{
    Checks the arguments, plans the grid and launches the kernel. A memref may
    be more static than the kernel's argument. With `{tw.from = #source}`, the
    kernel is one of that file; see `tw-link`.

    ```mlir
    tw.kernel @consume(%data: memref<?xf32>) {}
    func.func @main(%data: memref<16xf32>) {
      tw.launch @consume(%data) : memref<16xf32>
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<FlatSymbolRefAttr, "the `tw.kernel` to launch">:$kernel,
    Arg<Variadic<AnyType>, "one value for each of the kernel's arguments">:$arguments);
  let assemblyFormat = [{
    $kernel `(` $arguments `)` attr-dict (`:` type($arguments)^)?
  }];
}

def TW_TryOp : TW_NamedOp<"try", ["succeeded"],
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "call a host function, and say whether it succeeded";
  let description = [{
    A launch or a check that fails normally ends the whole host program at once.
    Under this op it ends only the callee, so that the caller can free what it has
    allocated. The failure is still the program's result, and each later launch fails
    too. The callee has no results.

    ```mlir
    tw.kernel @consume(%data: memref<?xf32>) {}
    func.func private @step(%data: memref<?xf32>) {
      tw.launch @consume(%data) : memref<?xf32>
      return
    }
    func.func @main(%size: index) {
      %data = memref.alloc(%size) : memref<?xf32>
      %succeeded = tw.try @step(%data) : memref<?xf32>
      memref.dealloc %data : memref<?xf32>
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<FlatSymbolRefAttr, "the function to call">:$callee,
    Arg<Variadic<AnyType>, "one value for each of its arguments">:$arguments);
  let results = (outs Res<I1, "false if anything has failed so far">:$succeeded);
  let assemblyFormat = [{
    $callee `(` $arguments `)` attr-dict (`:` type($arguments)^)?
  }];
}

#endif // TILEWORK_DIALECT_TW_IR_KERNELOPS_TD
