//===- SchedulerAttr.cpp - The #tw.scheduler attribute --------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PartialScheduler.h"
#include "Syntax.h"
#include "Verifiers.h"

#include "Support/TextLimits.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tw;

/// Parses a scheduler's text as the body of the attribute `mnemonic`.
static Attribute parseBodyAs(StringRef mnemonic, StringRef text,
                             MLIRContext &context) {
  if (std::optional<ParserLimit> limit = checkParserLimits(text)) {
    emitError(UnknownLoc::get(&context), limit->reason);
    return {};
  }
  StringRef rest = text.trim();
  std::string body = rest.consume_front("#tw.scheduler")
                         ? rest.str()
                         : ("<" + text + ">").str();
  return parseAttribute(("#tw." + mnemonic + body).str(), &context);
}

SchedulerAttr tw::parseScheduler(StringRef text, MLIRContext &context) {
  return dyn_cast_if_present<SchedulerAttr>(
      parseBodyAs(SchedulerAttr::getMnemonic(), text, context));
}

static ParseResult parseCluster(AsmParser &parser, Attribute &cluster) {
  SMLoc loc = parser.getCurrentLocation();
  DenseI64ArrayAttr extents;
  if (parseSizes(parser, extents))
    return failure();
  cluster = extents;
  return verifyCluster(extents, [&] { return parser.emitError(loc); });
}

template <typename AttrTy>
static ParseResult parsePartOfKind(AsmParser &parser, Attribute &value,
                                   StringRef kind) {
  AttrTy part;
  ParseResult result = parsePart(parser, part, kind);
  value = part;
  return result;
}

static ParseResult parseOrder(AsmParser &parser, Attribute &order) {
  if (parsePart(parser, order))
    return failure();
  if (auto name = dyn_cast<FlatSymbolRefAttr>(order))
    order = DefinedOrderAttr::get(parser.getContext(), name);
  return success();
}

static ParseResult parseValue(AsmParser &parser, StringRef key, SMLoc loc,
                              Attribute &value) {
  if (key == "dispatch")
    return parsePartOfKind<DispatchAttrInterface>(parser, value, key);
  if (key == "order")
    return parseOrder(parser, value);
  if (key == "split")
    return parsePartOfKind<SplitAttrInterface>(parser, value, key);
  if (key == "reduction")
    return parsePartOfKind<ReductionAttrInterface>(parser, value, key);
  if (key == "steps")
    return parsePartOfKind<StepOrderAttrInterface>(parser, value, "step order");
  if (key == "cluster")
    return parseCluster(parser, value);
  if (key != "swap" && key != "pair")
    return parser.emitError(loc) << "unknown scheduler key '" << key
                                 << "'; the keys are dispatch, order, split, "
                                    "reduction, cluster, swap, pair and steps";
  bool flag = false;
  ParseResult result = parseFlag(parser, flag);
  value = parser.getBuilder().getBoolAttr(flag);
  return result;
}

DictionaryAttr tw::parseSchedulerKeys(AsmParser &parser) {
  NamedAttrList keys;
  auto parseEntry = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringRef key;
    Attribute value;
    if (parser.parseKeyword(&key) || parser.parseEqual())
      return failure();
    if (keys.get(key))
      return parser.emitError(loc) << "'" << key << "' is given twice";
    if (parseValue(parser, key, loc, value))
      return failure();
    keys.append(key, value);
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalLessGreater,
                                     parseEntry))
    return {};
  return keys.getDictionary(parser.getContext());
}

//===----------------------------------------------------------------------===//
// PartialScheduler
//===----------------------------------------------------------------------===//

PartialScheduler::PartialScheduler(DictionaryAttr keys)
    : dispatch(keys.getAs<DispatchAttrInterface>("dispatch")),
      order(keys.get("order")), split(keys.getAs<SplitAttrInterface>("split")),
      reduction(keys.getAs<ReductionAttrInterface>("reduction")),
      steps(keys.getAs<StepOrderAttrInterface>("steps")) {
  if (auto extents = keys.getAs<DenseI64ArrayAttr>("cluster"))
    cluster = {extents[0], extents[1]};
  if (auto flag = keys.getAs<BoolAttr>("swap"))
    swap = flag.getValue();
  if (auto flag = keys.getAs<BoolAttr>("pair"))
    pair = flag.getValue();
}

FailureOr<PartialScheduler> PartialScheduler::parse(StringRef text,
                                                    MLIRContext &context) {
  if (auto keys = dyn_cast_if_present<DictionaryAttr>(
          parseBodyAs(kSchedulerKeysMnemonic, text, context)))
    return PartialScheduler(keys);
  return failure();
}

PartialScheduler &PartialScheduler::merge(const PartialScheduler &other) {
  auto fill = [](auto &own, const auto &given) {
    if (!own)
      own = given;
  };
  fill(dispatch, other.dispatch);
  fill(order, other.order);
  fill(split, other.split);
  fill(reduction, other.reduction);
  fill(steps, other.steps);
  fill(cluster, other.cluster);
  fill(swap, other.swap);
  fill(pair, other.pair);
  return *this;
}

std::string PartialScheduler::str() const {
  SmallVector<std::string> entries;
  auto addPart = [&](StringRef key, Attribute part) {
    if (!part)
      return;
    std::string text = debugString(part);
    StringRef value = text;
    value.consume_front("#tw.");
    entries.push_back((key + " = " + value).str());
  };
  auto addFlag = [&](StringRef key, std::optional<bool> flag) {
    if (flag)
      entries.push_back((key + " = " + llvm::toStringRef(*flag)).str());
  };
  if (cluster)
    entries.push_back(("cluster = [" + Twine(cluster->alongM) + "," +
                       Twine(cluster->alongN) + "]")
                          .str());
  addPart("dispatch", dispatch);
  addPart("order", order);
  addFlag("pair", pair);
  addPart("reduction", reduction);
  addPart("split", split);
  addPart("steps", steps);
  addFlag("swap", swap);
  return llvm::join(entries, ", ");
}

//===----------------------------------------------------------------------===//
// SchedulerAttr
//===----------------------------------------------------------------------===//

Attribute SchedulerAttr::parse(AsmParser &parser, Type) {
  MLIRContext *context = parser.getContext();
  SMLoc start = parser.getCurrentLocation();
  DictionaryAttr given = parseSchedulerKeys(parser);
  if (!given)
    return {};
  PartialScheduler keys(given), defaults;
  defaults.dispatch = PersistentAttr::get(context);
  defaults.split = NoSplitAttr::get(context);
  defaults.reduction = LastArriverAttr::get(context);
  keys.merge(defaults);
  return parser.getChecked<SchedulerAttr>(
      start, context, keys.dispatch, keys.order, keys.split, keys.reduction,
      keys.cluster.value_or(ClusterShape()), keys.swap.value_or(false),
      keys.pair.value_or(false), keys.steps);
}

void SchedulerAttr::print(AsmPrinter &printer) const {
  printer << "<dispatch = ";
  printPart(printer, nullptr, getDispatch());
  auto printUnless = [&](bool isDefault, StringRef key, Attribute part) {
    if (isDefault)
      return;
    printer << ", " << key << " = ";
    printPart(printer, nullptr, part);
  };
  printUnless(!getOrder(), "order", getOrder());
  printUnless(!getSteps(), "steps", getSteps());
  printUnless(!isSplit(), "split", getSplit());
  printUnless(isa<LastArriverAttr>(getReduction()), "reduction",
              getReduction());
  if (ClusterShape cluster = getCluster(); cluster.size() > 1) {
    printer << ", cluster = ";
    printSizes(printer, nullptr, {cluster.alongM, cluster.alongN});
  }
  printer << (getSwap() ? ", swap = true" : "")
          << (getPair() ? ", pair = true" : "") << '>';
}

bool SchedulerAttr::isSplit() const { return !isa<NoSplitAttr>(getSplit()); }

/// Returns the count of splits, if they can form a cluster.
static std::optional<int64_t> countClusterSplits(SplitAttrInterface split) {
  auto splitK = dyn_cast<SplitKAttr>(split);
  std::optional<int64_t> parts = splitK ? splitK.getParts() : std::nullopt;
  return parts > 1 && parts <= ClusterShape::kMaxSize ? parts : std::nullopt;
}

ClusterShape SchedulerAttr::getWorkerShape() const {
  return getReduction().spansCluster()
             ? ClusterShape{countClusterSplits(getSplit()).value_or(1), 1}
             : getBlockShape();
}

LogicalResult SchedulerAttr::verify(EmitErrorFn emitError,
                                    DispatchAttrInterface dispatch,
                                    Attribute order, SplitAttrInterface split,
                                    ReductionAttrInterface reduction,
                                    ClusterShape cluster, bool, bool pair,
                                    StepOrderAttrInterface steps) {
  if (order &&
      !isa<MatrixOrderAttrInterface, AttentionOrderAttrInterface>(order))
    return emitError() << order << " is not an order";
  if (pair && cluster.size() > 2)
    return emitError()
           << "a pair is a cluster of 2 CTAs, so it excludes a cluster of "
           << cluster.size();
  if (reduction.isLocal() && !dispatch.isStrided())
    return emitError()
           << reduction
           << " keeps the parts of a tile on one worker, so it needs "
              "dispatch = persistent";
  if (dispatch.cancelsWorkers() && (steps || !isa<NoSplitAttr>(split)) &&
      reduction.waits())
    return emitError() << reduction
                       << " makes an item wait for another, but under "
                       << dispatch << " that one may not have started; use "
                       << (steps ? "" : "reduction = last_arriver or tree, or ")
                       << "dispatch = queue";
  if (reduction.spansCluster() &&
      (!countClusterSplits(split) || cluster.size() > 1 || pair))
    return emitError() << "reduction = cluster makes a cluster of the splits "
                          "of a tile, so it needs split_k<2> to split_k<"
                       << ClusterShape::kMaxSize
                       << ">, and no other cluster or pair";
  return verifyCluster({cluster.alongM, cluster.alongN}, emitError);
}

Attribute tw::getDefaultMatrixOrder(MLIRContext *context) {
  return AlongNAttr::get(context);
}

Attribute SpaceAttrInterface::getOrder(SchedulerAttr scheduler) const {
  Attribute order = scheduler.getOrder();
  return order ? order : getDefaultOrder();
}
