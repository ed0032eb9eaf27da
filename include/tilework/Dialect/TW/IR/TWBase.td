//===- TWBase.td - The tw dialect --------------------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_TWBASE_TD
#define TILEWORK_DIALECT_TW_IR_TWBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def TW_Dialect : Dialect {
  let name = "tw";
  let cppNamespace = "::mlir::tw";
  let summary = "GPU tile schedulers, register tiles and pipelines";
  let description = [{
    The `tw` dialect has three layers. *Schedules* say which CTA works on which
    tile. *Register tiles* are tensors that a layout spreads over threads.
    *Kernels* put both together with warp roles, rings in shared memory and
    asynchronous MMAs. The first two also work in a plain `gpu.func`.

    Coordinates and sizes are `i32` and count elements.

    ## Compile-time forms

    The parser replaces each of these forms with an ordinary attribute or type, so
    printed IR has none of them.

    ### `#tw.param` and `!tw.param`

    `#tw.param<"name", default>` is an attribute, and `!tw.param<"name", default>`
    a type, that `-Dname=value` or a keyword argument in Python can override. An
    integer without a type is an `i32` if it fits.

    An override must be of the same kind as the default, and one that names no
    parameter is an error. If the default is a `tw` attribute, the override may be
    just the text between its `<` and `>`. The compiler sets `target.has_tma`,
    `target.has_wgmma`, `target.has_tcgen05`, `target.shared_bytes` and
    `target.warp_size` for the chip.

    ```mlir
    #stages = #tw.param<"stages", 4>
    #scheduler = #tw.param<"scheduler", #tw.scheduler<order = swizzle<8>>>
    !dtype = !tw.param<"dtype", bf16>
    func.func private @takes(!tw.ring<#stages, [!tw.shared<[128, 64], !dtype>]>)
    ```

    ### `#tw.calc`

    `#tw.calc<expression>` is the `i32` value of an integer expression. Operands are
    integer literals and integer or boolean attributes, such as parameters. Division
    by zero is an error, and so is any intermediate value outside `i32`.

    The operators, from the highest precedence to the lowest:

    | Operators | Meaning |
    |---|---|
    | `(a)`, `min(a, b)`, `max(a, b)` | As usual |
    | `select(c, a, b)` | `a` if `c` is nonzero, otherwise `b`. Both are evaluated |
    | `swaps(#scheduler)`, `pairs(#scheduler)` | 1 if the scheduler has `swap = true`, or `pair = true`; otherwise 0 |
    | `*`, `floordiv`, `ceildiv`, `mod` | `a mod b` has the sign of `b`, to match `floordiv` |
    | `+`, `-` | As usual |
    | `eq`, `ne`, `lt`, `le`, `gt`, `ge` | Infix comparisons, which give 1 or 0 |
    | `not` | Prefix: 1 if its operand is 0, otherwise 0 |
    | `and` | 1 if both operands are nonzero, otherwise 0 |
    | `or` | 1 if either operand is nonzero, otherwise 0 |

    ```mlir
    #BM = #tw.param<"BM", 128>
    #warpgroups = #tw.calc<min(#BM ceildiv 64, 3)>
    #stages = #tw.calc<select(#BM mod 128 eq 0 and not #BM gt 256, 4, 2)>
    ```

    ### `#tw.alias` and `!tw.alias`

    An alias of another file, which a `#tw.source` names. If that file lacks it, the
    files that it names in turn are searched.

    ```mlir
    #gemm = #tw.source<"matmul.mlir">
    #BM = #tw.alias<#gemm, BM>
    func.func private @takes(!tw.alias<#gemm, acc>, !tw.shared<[#BM, 64], f16>)
    ```

    ### `!tw.regs`

    A register tile whose sizes may be parameters, which the syntax of `tensor` does
    not allow. `!tw.regs<[64, 256], f32, #tw.wgmma>` is
    `tensor<64x256xf32, #tw.wgmma>`.

    ```mlir
    #BN = #tw.param<"BN", 256>
    func.func private @takes(!tw.regs<[64, #BN], f32, #tw.wgmma>)
    ```

    ### `!tw.matrix` and `!tw.matrices`

    A memref with dynamic sizes and offset, and one contiguous dimension. The order
    after the element type is `row` (the default), `column`, or a `#tw.major`, which
    may be a parameter. `!tw.matrices` has a leading batch dimension.

    | Form | Type |
    |---|---|
    | `!tw.matrix<f32>` | `memref<?x?xf32, strided<[?, 1], offset: ?>>` |
    | `!tw.matrix<f32, column>` | `memref<?x?xf32, strided<[1, ?], offset: ?>>` |
    | `!tw.matrices<f32>` | `memref<?x?x?xf32, strided<[?, ?, 1], offset: ?>>` |

    ```mlir
    #a_major = #tw.param<"a_major", #tw.major<row>>
    func.func private @takes(!tw.matrix<bf16, #a_major>, !tw.matrices<f32, column>)
    ```
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::vector::VectorDialect"];
  // `cooperative` marks a `gpu.launch_func` whose CTAs must all be resident at once.
  // `starts_early` marks a kernel function for programmatic dependent launch: it
  // waits for the previous kernel itself. `waits_for` tells reports what an op
  // waits for. `tw.mma` describes `operand_waits`; as a property, it would change
  // the op's bytecode. `is_source` marks the module of a `#tw.source` while it is
  // read. `allowed_stack` is the stack, in bytes, that a kernel accepts without a
  // warning. The passes `tw-allocate`, `tw-overlap-epilogue`, `tw-prefetch`,
  // `tw-link`, `tw-expand-teams` and `tw-check-target` describe the rest.
  let discardableAttrs = (ins "::mlir::UnitAttr":$cooperative,
                              "::mlir::UnitAttr":$starts_early,
                              "::mlir::StringAttr":$waits_for,
                              "::mlir::DenseI32ArrayAttr":$operand_waits,
                              "::mlir::DictionaryAttr":$allocation,
                              "::mlir::UnitAttr":$overlaps,
                              "::mlir::IntegerAttr":$team,
                              "::mlir::IntegerAttr":$prefetch_steps,
                              "::mlir::StringAttr":$target,
                              "::mlir::DictionaryAttr":$target_facts,
                              "::mlir::Attribute":$from,
                              "::mlir::FlatSymbolRefAttr":$symbol,
                              "::mlir::UnitAttr":$always_inline,
                              "::mlir::UnitAttr":$is_source,
                              "::mlir::IntegerAttr":$allowed_stack);
  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser,
                                     ::mlir::Type type) const override;
    void printAttribute(::mlir::Attribute attr,
                        ::mlir::DialectAsmPrinter &printer) const override;
    ::mlir::Type parseType(::mlir::DialectAsmParser &parser) const override;
    void printType(::mlir::Type type,
                   ::mlir::DialectAsmPrinter &printer) const override;

  private:
    void registerAttributes();
    void registerOperations();
    void registerParameters();
    void registerTypes();
  }];
}

class TW_Attr<string name, string attrMnemonic, list<Trait> traits = []>
    : AttrDef<TW_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
}

class TW_Type<string name, string typeMnemonic> : TypeDef<TW_Dialect, name> {
  let mnemonic = typeMnemonic;
}

class TW_Op<string mnemonic, list<Trait> traits = []>
    : Op<TW_Dialect, mnemonic, traits>;

#endif // TILEWORK_DIALECT_TW_IR_TWBASE_TD
