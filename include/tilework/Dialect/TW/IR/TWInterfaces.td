//===- TWInterfaces.td - Interfaces of the tw dialect ------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_DIALECT_TW_IR_TWINTERFACES_TD
#define TILEWORK_DIALECT_TW_IR_TWINTERFACES_TD

include "mlir/IR/OpBase.td"

class TW_AttrInterface<string name> : AttrInterface<name> {
  let cppNamespace = "::mlir::tw";
}

class TW_OpInterface<string name> : OpInterface<name> {
  let cppNamespace = "::mlir::tw";
}

//===----------------------------------------------------------------------===//
// Register tiles
//===----------------------------------------------------------------------===//

def TW_LayoutAttrInterface : TW_AttrInterface<"LayoutAttrInterface"> {
  let description = [{
    A tensor encoding that spreads the tensor over the registers of a group of
    threads. It never depends on the element type, so that `arith` casts keep
    it.
  }];
  let methods = [
    InterfaceMethod<"Checks that the layout can hold a tile of this shape.",
      "::llvm::LogicalResult", "verifyShape",
      (ins "::llvm::ArrayRef<int64_t>":$shape,
           "::llvm::function_ref<::mlir::InFlightDiagnostic()>":$emitError)>,
    InterfaceMethod<"Expands the layout to digits for a shape that it can hold.",
      "::mlir::tw::RegisterLayout", "expand",
      (ins "::llvm::ArrayRef<int64_t>":$shape)>,
  ];
}

//===----------------------------------------------------------------------===//
// The parts of a scheduler
//===----------------------------------------------------------------------===//

def TW_SpaceAttrInterface : TW_AttrInterface<"SpaceAttrInterface"> {
  let description = [{
    Decides which tiles exist. A space numbers the tiles that a whole cluster
    works on at once.
  }];
  let methods = [
    InterfaceMethod<"Checks the operands, tile and scheduler of a schedule.",
      "::llvm::LogicalResult", "verifySchedule",
      (ins "::mlir::tw::ScheduleOp &":$schedule)>,
    InterfaceMethod<"Returns the number of tiles, and checks the problem's sizes.",
      "::mlir::tw::Int", "countTiles",
      (ins "::mlir::tw::ScheduleBuilder &":$builder)>,
    InterfaceMethod<"Fills `item` with this CTA's share of a tile.",
      "void", "decode",
      (ins "::mlir::tw::ScheduleBuilder &":$builder, "::mlir::tw::Int":$tile,
           "::mlir::tw::WorkItem &":$item)>,
  ];
}

def TW_MatrixOrderAttrInterface : TW_AttrInterface<"MatrixOrderAttrInterface"> {
  let description = [{
    Decides the order in which a rectangle of tiles is walked.
  }];
  let methods = [
    InterfaceMethod<[{
        Returns the row and column of the `index`-th cell of a grid. The map
        must be a bijection for indices inside the grid; its result for others
        is ignored.
      }],
      "::mlir::tw::GridCell", "locate",
      (ins "::mlir::tw::Int":$index, "const ::mlir::tw::TileGrid &":$grid)>,
  ];
}

def TW_DispatchAttrInterface : TW_AttrInterface<"DispatchAttrInterface"> {
  let description = [{
    Decides which tickets a worker draws. A worker is a cluster, or a CTA where
    there are no clusters, and a ticket is the number of a work item. A worker's
    first ticket is its own index.
  }];
  let methods = [
    InterfaceMethod<"Returns how many workers to launch if `capacity` fit at once.",
      "::mlir::tw::Int", "countWorkers",
      (ins "::mlir::tw::Int":$items, "::mlir::tw::Int":$capacity)>,
    InterfaceMethod<"Returns the item that follows `current`.",
      "::mlir::tw::WorkItem", "next",
      (ins "::mlir::tw::ScheduleBuilder &":$builder,
           "const ::mlir::tw::WorkItem &":$current)>,
  ];
}

def TW_WorkQueryOpInterface : TW_OpInterface<"WorkQueryOpInterface"> {
  let description = [{
    An op that reads fields of the work item that is its first operand.
  }];
  let methods = [
    InterfaceMethod<"Returns the field behind each result.",
      "::llvm::SmallVector<::mlir::tw::WorkField>", "getFields">,
  ];
}

//===----------------------------------------------------------------------===//
// The host side of a kernel
//===----------------------------------------------------------------------===//

def TW_HostOpInterface : TW_OpInterface<"HostOpInterface"> {
  let description = [{
    An op directly under a `tw.kernel` that runs on the host, before the launch.
    Its results reach the device as kernel arguments.
  }];
  let methods = [
    InterfaceMethod<[{
        Returns true if the op calls into the device's driver, which keeps it
        out of the kernel's plan function.
      }],
      "bool", "usesDevice", (ins), "", [{ return false; }]>,
    InterfaceMethod<"Returns the attributes of a kernel argument for its result.",
      "::mlir::DictionaryAttr", "getKernelArgumentAttrs", (ins), "",
      [{ return {}; }]>,
  ];
}

#endif // TILEWORK_DIALECT_TW_IR_TWINTERFACES_TD
