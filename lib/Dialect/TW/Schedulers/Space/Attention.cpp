//===- Attention.cpp - The query tiles of sequences -----------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"

#include "AttentionMask.h"
#include "Dialect/TW/IR/Syntax.h"
#include "Dialect/TW/IR/Verifiers.h"
#include "tilework/Dialect/TW/IR/ScheduleBuilder.h"

using namespace mlir;
using namespace mlir::tw;

/// Parses a count of keys, of at least `least`.
static ParseResult parseKeys(AsmParser &parser, StringRef what, int64_t least,
                             int64_t &keys) {
  SMLoc loc = parser.getCurrentLocation();
  if (parseSize(parser, keys))
    return failure();
  if (keys >= least && keys <= ScheduleBuilder::kMaxIndex)
    return success();
  return parser.emitError(loc)
         << what << " is " << keys << ", but must be between " << least
         << " and " << ScheduleBuilder::kMaxIndex;
}

static Attribute parseAttentionSpace(AsmParser &parser, bool isRagged) {
  AttentionKind kind;
  auto parseOption = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringRef key;
    if (failed(parser.parseOptionalKeyword(
            &key, {"causal", "window", "chunk", "key_bytes", "ragged"})))
      return parser.emitError(
          loc, "expected 'causal', 'window', 'chunk', 'key_bytes' or 'ragged'");
    if (parser.parseEqual())
      return failure();
    if (key == "causal" || key == "ragged")
      return parseFlag(parser, key == "causal" ? kind.isCausal : isRagged);
    if (key == "chunk")
      return parseKeys(parser, key, 0, kind.chunk);
    if (key == "window") {
      auto parseSide = [&](int64_t &side) {
        return parseKeys(parser, "a side of the window",
                         AttentionKind::kNoBound, side);
      };
      return failure(parser.parseLSquare() || parseSide(kind.left) ||
                     parser.parseComma() || parseSide(kind.right) ||
                     parser.parseRSquare());
    }
    return failure(parseSize(parser, kind.keyBytes) ||
                   failed(verifySize(key, kind.keyBytes,
                                     [&] { return parser.emitError(loc); })));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalLessGreater,
                                     parseOption))
    return {};
  if (isRagged)
    return RaggedAttentionSpaceAttr::get(parser.getContext(), kind);
  return AttentionSpaceAttr::get(parser.getContext(), kind);
}

static void printAttentionKind(AsmPrinter &printer, AttentionKind kind) {
  if (kind == AttentionKind())
    return;
  printer << "<causal = " << (kind.isCausal ? "true" : "false");
  if (kind.left != AttentionKind::kNoBound ||
      kind.right != AttentionKind::kNoBound)
    printer << ", window = [" << kind.left << ", " << kind.right << ']';
  if (kind.chunk != 0)
    printer << ", chunk = " << kind.chunk;
  printer << ", key_bytes = " << kind.keyBytes << '>';
}

LogicalResult tw::verifyAttentionSchedule(ScheduleOp schedule) {
  SchedulerAttr scheduler = schedule.getScheduler();
  if (schedule.getTile().size() != 2)
    return schedule.emitOpError() << "over attention needs 2 tile sizes, for "
                                     "queries and keys, but has "
                                  << schedule.getTile().size();
  if (Attribute order = scheduler.getOrder();
      order && !isa<AttentionOrderAttrInterface>(order))
    return schedule.emitOpError()
           << "over attention cannot use the order " << order
           << "; use forward, flipped, rotated or longest_first";
  if (scheduler.getSwap())
    return schedule.emitOpError("over attention has no operands to swap");
  return success();
}

SmallVector<NamedField> tw::nameAttentionTile() {
  return {{"batch", WorkField::Group},
          {"head", WorkField::Head},
          {"q", WorkField::Row}};
}

namespace {
/// The rows of one sequence in a packed array.
struct Rows {
  Int begin, length;
};

class AttentionProblem {
public:
  AttentionProblem(ScheduleBuilder &builder, AttentionKind kind, bool isRagged)
      : builder(builder), kind(kind), isRagged(isRagged),
        tileRows(builder.getSchedule().getTile()[0]),
        heads(builder.getSize(kHeads, "the count of heads")),
        maxQueries(builder.getSize(kQueries, "the query length", tileRows)),
        maxKeys(builder.getSize(kKeys, "the key length",
                                builder.getSchedule().getStepSize())) {
    order = cast<AttentionOrderAttrInterface>(builder.getOrder());

    Int keyHeads = builder.getSize(kKeyHeads, "the count of key heads");
    headsPerKeyHead = heads / keyHeads;
    builder.require(headsPerKeyHead * keyHeads == heads,
                    "the key heads must divide the query heads",
                    "there are {} and {}", {keyHeads, heads});

    if (isRagged) {
      packedRows = builder.getSize(kBatchOrRows, "the count of query rows");
      batch = max(builder.getLength(kQueryOffsets, "the query offsets"), 1) - 1;
      Int length = builder.getLength(kKeyOffsets, "the key offsets");
      requireLength(
          kKeyOffsets, "the key offsets",
          select(length != 0,
                 builder.getLength(kQueryOffsets, "the query offsets"), 0));
    } else {
      batch = builder.getSize(kBatchOrRows, "the batch size");
    }
    if (hasUsedKeys())
      requireLength(getUsedKeysOperand(), "the counts of used keys", batch);
  }

  Int getMaxKeys() const { return maxKeys; }

  Int boundTiles() const {
    if (!walksEachSequence())
      return builder.multiplyCounts(
          "tiles", builder.multiplyCounts("heads", batch, heads),
          ceilDiv(maxQueries, tileRows));
    return builder.multiplyCounts("tiles", packedRows / tileRows + batch,
                                  heads);
  }

  void decode(Int tile, WorkItem &item) const {
    Int isValid = tile < builder.countTiles();
    SmallVector<Int> fields = builder.ifThenElse(
        isValid & (batch != 0),
        [&] {
          WorkItem found = item;
          walksEachSequence() ? locateInSequence(tile, found)
                              : locateInBatch(tile, found);
          return llvm::to_vector(found.getFields());
        },
        WorkItem(builder).getFields());
    WorkItem found(fields);
    for (WorkField field :
         {WorkField::Live, WorkField::Row, WorkField::KEnd, WorkField::Group,
          WorkField::RowBegin, WorkField::RowEnd, WorkField::KeyBegin,
          WorkField::KeyEnd, WorkField::Head})
      item[field] = found[field];
    if (bounds.hidesFirstKeys())
      item[WorkField::KBegin] = found[WorkField::KBegin];
    item[WorkField::Valid] = isValid;
    item[WorkField::Slot] = builder.getScheduler().getPair()
                                ? tile * 2 + item[WorkField::Rank]
                                : tile;
  }

private:
  enum Operand : uint8_t {
    kBatchOrRows,
    kHeads,
    kKeyHeads,
    kQueries,
    kKeys,
    kQueryOffsets,
    kKeyOffsets
  };

  unsigned getUsedKeysOperand() const {
    return (isRagged ? kKeyOffsets : kKeys) + 1;
  }
  bool hasUsedKeys() const {
    return builder.getSchedule().getProblem().size() > getUsedKeysOperand();
  }
  bool walksEachSequence() const {
    return isRagged && order.walksEachSequence();
  }

  void requireLength(unsigned operand, StringRef name, Int wanted) const {
    Int length = builder.getLength(operand, name);
    builder.require(length == wanted,
                    name + " must match the count of sequences",
                    "there are {} in place of {}", {length, wanted});
  }

  Rows readRows(unsigned offsets, Int sequence, Int longest, Int total,
                StringRef rule) const {
    if (!isRagged)
      return {builder.i32(0), longest};
    Int hasOffsets = offsets == kKeyOffsets
                         ? builder.getLength(offsets, "the key offsets") != 0
                         : builder.i1(true);
    SmallVector<Int> bounds = builder.ifThenElse(
        hasOffsets,
        [&] {
          return SmallVector<Int>{builder.load(offsets, sequence),
                                  builder.load(offsets, sequence + 1)};
        },
        {builder.i32(0), longest});
    Int begin = bounds[0], end = bounds[1];
    builder.expect((begin <= end) & (end <= total) & (end - begin <= longest),
                   rule);
    begin = min(begin, total);
    return {begin, min(min(max(end, begin), total) - begin, longest)};
  }

  /// Sets the fields that describe a sequence.
  void enterSequence(Int sequence, WorkItem &item) const {
    Rows queries = readRows(
        kQueryOffsets, sequence, maxQueries, packedRows,
        "the query offsets must not decrease, pass the last row, or give a "
        "length above its bound");
    Rows keys = readRows(
        kKeyOffsets, sequence, maxKeys, builder.i32(ScheduleBuilder::kMaxIndex),
        "the key offsets must not decrease, or give a length above its bound");
    if (hasUsedKeys()) {
      Int used = builder.load(getUsedKeysOperand(), sequence);
      builder.expect(used <= keys.length,
                     "a sequence cannot use more keys than it has");
      keys.length = min(used, keys.length);
    }
    item[WorkField::Group] = sequence;
    item[WorkField::RowBegin] = queries.begin;
    item[WorkField::RowEnd] = queries.begin + queries.length;
    item[WorkField::KeyBegin] = keys.begin;
    item[WorkField::KeyEnd] = keys.begin + keys.length;
  }

  /// Sets the fields that describe a tile of the item's sequence.
  void enterTile(Int tile, Int head, WorkItem &item) const {
    Int queries = item[WorkField::RowEnd] - item[WorkField::RowBegin];
    Int keys = item[WorkField::KeyEnd] - item[WorkField::KeyBegin];
    AttentionMask mask(bounds, tileRows, queries, keys);
    if (order.sortsByLength())
      tile = mask.findByLength(tile);
    Int row = tile * tileRows, end = mask.findEnd(row);
    item[WorkField::Live] = row < queries;
    item[WorkField::Row] = row;
    item[WorkField::Head] = head;
    item[WorkField::KEnd] = select(row < queries, end, 0);
    if (bounds.hidesFirstKeys())
      item[WorkField::KBegin] =
          mask.findBegin(row, item[WorkField::KEnd]) / tileKeys * tileKeys;
  }

  void locateInBatch(Int tile, WorkItem &item) const {
    GridCell cell =
        order.locate(tile, {ceilDiv(maxQueries, tileRows), batch * heads, heads,
                            headsPerKeyHead, maxKeys, kind.keyBytes});
    auto [sequence, head] = divMod(cell.column, heads);
    enterSequence(sequence, item);
    enterTile(cell.row, head, item);
  }

  /// Returns how many tiles of a head precede a sequence. This leaves room for
  /// all of them, and needs no sum over the earlier sequences.
  Int countTilesBefore(Int sequence) const {
    return min(builder.load(kQueryOffsets, sequence), packedRows) / tileRows +
           sequence;
  }

  void locateInSequence(Int tile, WorkItem &item) const {
    Int position = tile / heads;
    Int sequence = builder.whileLoop(
        {builder.i32(0), batch},
        [](ArrayRef<Int> range) { return range[0] + 1 < range[1]; },
        [&](ArrayRef<Int> range) {
          Int middle = (range[0] + range[1]) >> 1;
          Int isBefore = countTilesBefore(middle) <= position;
          return SmallVector<Int>{select(isBefore, middle, range[0]),
                                  select(isBefore, range[1], middle)};
        })[0];
    enterSequence(sequence, item);

    // Rows before the first sequence and after the last give padding.
    Int first = countTilesBefore(sequence),
        end = countTilesBefore(sequence + 1);
    Int isInside = (first <= position) & (position < end);
    Int keys = item[WorkField::KeyEnd] - item[WorkField::KeyBegin];
    GridCell cell = order.locate(select(isInside, tile - first * heads, 0),
                                 {select(isInside, end - first, 1), heads,
                                  heads, headsPerKeyHead, keys, kind.keyBytes});
    enterTile(select(isInside, cell.row, ceilDiv(maxQueries, tileRows)),
              cell.column, item);
  }

  ScheduleBuilder &builder;
  AttentionKind kind;
  KeyBounds bounds = KeyBounds::get(builder, kind);
  bool isRagged;
  int64_t tileRows, tileKeys = builder.getSchedule().getStepSize();
  AttentionOrderAttrInterface order;
  Int heads, maxQueries, maxKeys, headsPerKeyHead, batch, packedRows;
};
} // namespace

//===----------------------------------------------------------------------===//
// AttentionSpaceAttr
//===----------------------------------------------------------------------===//

Attribute AttentionSpaceAttr::parse(AsmParser &parser, Type) {
  return parseAttentionSpace(parser, /*isRagged=*/false);
}

void AttentionSpaceAttr::print(AsmPrinter &printer) const {
  printAttentionKind(printer, getKind());
}

SmallVector<SpaceOperand> AttentionSpaceAttr::listOperands(Operation *) const {
  return {{"batch"},     {"heads"},
          {"key_heads"}, {"queries"},
          {"keys"},      {"used", SpaceOperand::Array, /*isOptional=*/true}};
}

LogicalResult AttentionSpaceAttr::verifySchedule(ScheduleOp &schedule) const {
  return verifyAttentionSchedule(schedule);
}

Attribute AttentionSpaceAttr::getDefaultOrder() const {
  return ForwardAttr::get(getContext());
}

bool AttentionSpaceAttr::isMatrix() const { return false; }

SmallVector<NamedField> AttentionSpaceAttr::nameTile() const {
  return nameAttentionTile();
}

Int AttentionSpaceAttr::boundTiles(ScheduleBuilder &builder) const {
  return AttentionProblem(builder, getKind(), /*isRagged=*/false).boundTiles();
}

Int AttentionSpaceAttr::getK(ScheduleBuilder &builder) const {
  return AttentionProblem(builder, getKind(), /*isRagged=*/false).getMaxKeys();
}

void AttentionSpaceAttr::decode(ScheduleBuilder &builder, Int tile,
                                WorkItem &item) const {
  AttentionProblem(builder, getKind(), /*isRagged=*/false).decode(tile, item);
}

//===----------------------------------------------------------------------===//
// RaggedAttentionSpaceAttr
//===----------------------------------------------------------------------===//

Attribute RaggedAttentionSpaceAttr::parse(AsmParser &parser, Type) {
  return parseAttentionSpace(parser, /*isRagged=*/true);
}

void RaggedAttentionSpaceAttr::print(AsmPrinter &printer) const {
  printAttentionKind(printer, getKind());
}

SmallVector<SpaceOperand>
RaggedAttentionSpaceAttr::listOperands(Operation *) const {
  return {{"rows"},
          {"heads"},
          {"key_heads"},
          {"queries"},
          {"keys"},
          {"query_offsets", SpaceOperand::Array},
          {"key_offsets", SpaceOperand::Array},
          {"used", SpaceOperand::Array, /*isOptional=*/true}};
}

LogicalResult
RaggedAttentionSpaceAttr::verifySchedule(ScheduleOp &schedule) const {
  return verifyAttentionSchedule(schedule);
}

Attribute RaggedAttentionSpaceAttr::getDefaultOrder() const {
  return ForwardAttr::get(getContext());
}

bool RaggedAttentionSpaceAttr::isMatrix() const { return false; }

SmallVector<NamedField> RaggedAttentionSpaceAttr::nameTile() const {
  return nameAttentionTile();
}

Int RaggedAttentionSpaceAttr::boundTiles(ScheduleBuilder &builder) const {
  return AttentionProblem(builder, getKind(), /*isRagged=*/true).boundTiles();
}

Int RaggedAttentionSpaceAttr::getK(ScheduleBuilder &builder) const {
  return AttentionProblem(builder, getKind(), /*isRagged=*/true).getMaxKeys();
}

void RaggedAttentionSpaceAttr::decode(ScheduleBuilder &builder, Int tile,
                                      WorkItem &item) const {
  AttentionProblem(builder, getKind(), /*isRagged=*/true).decode(tile, item);
}
