//===- Broken.td - Parts that are wrong --------------------*- tablegen -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_TEST_LIB_BROKEN_TD
#define TILEWORK_TEST_LIB_BROKEN_TD

include "mlir/IR/AttrTypeBase.td"
include "tilework/Dialect/TW/IR/SchedulerInterfaces.td"

def Broken_Dialect : Dialect {
  let name = "broken";
  let cppNamespace = "::broken";
  let useDefaultAttributePrinterParser = 1;
}

class Broken_Part<string name, string partMnemonic, AttrInterface kind>
    : AttrDef<Broken_Dialect, name, [DeclareAttrInterfaceMethods<kind>]> {
  let mnemonic = partMnemonic;
  let parameters = (ins StringRefParameter<>:$fault);
  let assemblyFormat = "`<` $fault `>`";
}

def Broken_OrderAttr : Broken_Part<"Order", "order", TW_MatrixOrderAttrInterface>;
def Broken_SplitAttr : Broken_Part<"Split", "split", TW_SplitAttrInterface>;
def Broken_DispatchAttr
    : Broken_Part<"Dispatch", "dispatch", TW_DispatchAttrInterface> {
  let extraClassDeclaration = [{
    bool drawsTickets(bool) const { return getFault() == "dirty"; }
    bool cancelsWorkers() const { return getFault().starts_with("cancel"); }
  }];
}

#endif // TILEWORK_TEST_LIB_BROKEN_TD
