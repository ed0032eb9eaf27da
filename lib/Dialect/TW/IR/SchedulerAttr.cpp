//===- SchedulerAttr.cpp - The #tw.scheduler attribute --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"
#include "Verifiers.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::tw;

static ParseResult parseCluster(AsmParser &parser, ClusterShape &cluster) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> extents;
  if (parseSizes(parser, extents) ||
      failed(verifyCluster(extents, [&] { return parser.emitError(loc); })))
    return failure();
  cluster = {extents[0], extents[1]};
  return success();
}

Attribute SchedulerAttr::parse(AsmParser &parser, Type) {
  MLIRContext *context = parser.getContext();
  SMLoc start = parser.getCurrentLocation();
  DispatchAttrInterface dispatch = PersistentAttr::get(context);
  Attribute order;
  ClusterShape cluster;

  llvm::StringSet<> seen;
  auto parseEntry = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringRef key;
    if (parser.parseKeyword(&key) || parser.parseEqual())
      return failure();
    if (!seen.insert(key).second)
      return parser.emitError(loc) << "'" << key << "' is given twice";
    if (key == "dispatch")
      return parsePart(parser, dispatch, "dispatch");
    if (key == "order")
      return parsePart(parser, order);
    if (key == "cluster")
      return parseCluster(parser, cluster);
    return parser.emitError(loc)
           << "unknown scheduler key '" << key
           << "'; the keys are dispatch, order and cluster";
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalLessGreater,
                                     parseEntry))
    return {};
  return parser.getChecked<SchedulerAttr>(start, context, dispatch, order,
                                          cluster);
}

void SchedulerAttr::print(AsmPrinter &printer) const {
  printer << "<dispatch = ";
  printPart(printer, nullptr, getDispatch());
  if (getOrder()) {
    printer << ", order = ";
    printPart(printer, nullptr, getOrder());
  }
  if (ClusterShape cluster = getCluster(); cluster.size() > 1) {
    printer << ", cluster = ";
    printSizes(printer, nullptr, {cluster.alongM, cluster.alongN});
  }
  printer << '>';
}

LogicalResult SchedulerAttr::verify(EmitErrorFn emitError,
                                    DispatchAttrInterface, Attribute order,
                                    ClusterShape cluster) {
  if (order && !isa<MatrixOrderAttrInterface>(order))
    return emitError() << order << " is not an order";
  return verifyCluster({cluster.alongM, cluster.alongN}, emitError);
}
