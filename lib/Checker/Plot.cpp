//===- Plot.cpp - A picture of a launch -----------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::TraceEvent;

namespace {
struct Box {
  double x, y, width, height;

  /// Returns the box at (`left`, `top`) of a grid with that many cells.
  Box cell(double left, double top, double columns, double rows) const {
    return {x + left * width / columns, y + top * height / rows,
            width / columns, height / rows};
  }
  /// Returns a vertical strip, between two shares of the width.
  Box strip(double from, double to) const {
    return {x + from * width, y, (to - from) * width, height};
  }
};

constexpr StringLiteral kRed = "#d9534f";
constexpr double kPageHeight = 480, kMargin = 20;
constexpr Box kMap = {kMargin, 80, 400, 360}, kTimeline = {480, 80, 460, 360},
              kMeasured = {1000, 80, 460, 360};
/// More would be smaller than a pixel, and make a file that no viewer opens.
constexpr size_t kMaxDrawnItems = 20'000;

class Svg {
public:
  explicit Svg(Box rightmost) {
    Box page = {0, 0, rightmost.x + rightmost.width + kMargin, kPageHeight};
    stream
        << llvm::formatv(
               R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0:f0} {1:f0}" font-family="sans-serif" font-size="13">)",
               page.width, page.height)
        << '\n';
    fill(page, "#fff");
  }

  void fill(Box box, StringRef color) {
    stream
        << llvm::formatv(
               R"(<rect x="{0:f2}" y="{1:f2}" width="{2:f2}" height="{3:f2}" fill="{4}"/>)",
               box.x, box.y, box.width, box.height, color)
        << '\n';
  }

  /// Leaves a gap to the next box.
  void fillSpaced(Box box, StringRef color) {
    box.width -= std::min(1.0, box.width / 6);
    box.height -= std::min(1.0, box.height / 6);
    fill(box, color);
  }

  void write(double x, double y, const Twine &words,
             StringRef anchor = "start") {
    stream << llvm::formatv(
        R"(<text x="{0:f0}" y="{1:f0}" text-anchor="{2}" fill="#222">)", x, y,
        anchor);
    // XML has no way to spell a control character.
    std::string printable = words.str();
    std::replace_if(
        printable.begin(), printable.end(),
        [](unsigned char character) { return character < ' '; }, ' ');
    llvm::printHTMLEscaped(printable, stream);
    stream << "</text>\n";
  }

  std::string finish() { return text + "</svg>\n"; }

private:
  std::string text;
  llvm::raw_string_ostream stream{text};
};
} // namespace

/// Runs from dark blue through green to yellow.
static std::string getColor(double share) {
  constexpr double kStops[][3] = {
      {59, 72, 139}, {33, 145, 140}, {240, 210, 50}};
  double position = std::clamp(share, 0.0, 0.999) * 2,
         rest = position - std::floor(position);
  auto stop = static_cast<size_t>(position);
  std::string color = "#";
  for (size_t channel : {0, 1, 2})
    color += llvm::utohexstr(
        static_cast<uint64_t>(kStops[stop][channel] * (1 - rest) +
                              kStops[stop + 1][channel] * rest),
        /*LowerCase=*/true, 2);
  return color;
}

/// Draws the frame of a timeline.
static void drawAxes(Svg &svg, Box box, const Twine &heading, int64_t places,
                     double microseconds, StringRef source) {
  double bottom = box.y + box.height;
  svg.write(box.x, box.y - 8, heading);
  svg.write(box.x - 6, box.y + 10, "SM 0", "end");
  svg.write(box.x - 6, bottom, Twine(places - 1), "end");
  svg.write(box.x, bottom + 18, "0");
  svg.write(box.x + box.width, bottom + 18,
            llvm::formatv("{0:f1} \u00b5s, {1}", microseconds, source), "end");
  svg.fill(box, "#eee");
}

/// Draws the role that ends last, which is the one that finishes the tiles.
static void drawMeasured(Svg &svg, ArrayRef<TraceEvent> events) {
  const TraceEvent &last = *llvm::max_element(
      events, [](auto &lhs, auto &rhs) { return lhs.end < rhs.end; });
  int32_t sms = 0;
  for (const TraceEvent &event : events)
    sms = std::max(sms, event.sm + 1);
  double end = std::max(1.0, static_cast<double>(last.end));
  drawAxes(svg, kMeasured, "Measured items of role \"" + last.role + "\"", sms,
           end / 1e3, "measured");
  size_t drawn = 0;
  for (const TraceEvent &event : events)
    if (event.role == last.role && drawn++ < kMaxDrawnItems)
      svg.fillSpaced(kMeasured.cell(0, event.sm, 1, sms)
                         .strip(event.start / end, event.end / end),
                     getColor(event.start / end));
}

/// Draws the longest waits of steps.
static void drawWaits(Svg &svg, const Trace &trace) {
  auto waits = llvm::filter_to_vector(trace.steps, [](const TracedStep &step) {
    return step.start > step.ready;
  });
  llvm::sort(waits, [](const TracedStep &lhs, const TracedStep &rhs) {
    return lhs.start - lhs.ready > rhs.start - rhs.ready;
  });
  for (const TracedStep &step : ArrayRef(waits).take_front(kMaxDrawnItems))
    svg.fill(kTimeline
                 .cell(0, trace.items[step.item].place, 1,
                       static_cast<double>(trace.places))
                 .strip(step.ready / trace.end, step.start / trace.end),
             kRed);
}

std::string tw::plot(const Trace &trace, StringRef title,
                     ArrayRef<TraceEvent> measured) {
  Metrics metrics(trace);
  Svg svg(measured.empty() ? kTimeline : kMeasured);
  svg.write(kMap.x, 22, title);
  svg.write(
      kMap.x, 42,
      llvm::formatv("{0} items, {1:f2} waves, {2:P1} idle, {3:P1} padding{4}",
                    metrics.liveItems, metrics.waves, metrics.idleShare,
                    metrics.paddingShare,
                    trace.items.size() > kMaxDrawnItems
                        ? "; only the first are drawn"
                        : ""));
  svg.write(kMap.x, kMap.y - 8,
            trace.tiles.hasKeyTiles()
                ? "Key tiles by head, colored by their start"
            : !trace.spec.space.isMatrix()
                ? "Query tiles by head, colored by their start"
                : "Tiles, colored by their start; a cut shows splits of K");
  svg.fill(kMap, "#eee");
  drawAxes(svg, kTimeline,
           Twine("Items of each SM; gray is idle, red is ") +
               (trace.steps.empty() ? "padding" : "a wait for a turn"),
           trace.places, trace.end, "estimated");
  if (!measured.empty())
    drawMeasured(svg, measured);

  // The rows of all groups lie below each other.
  ArrayRef<TileMap::Tile> tiles = trace.tiles.getTiles();
  std::vector<double> rowOf(tiles.size());
  double rows = 0, columns = 0;
  for (auto [number, tile] : llvm::enumerate(tiles)) {
    rows += number == 0 || tile.getRow() != tiles[number - 1].getRow() ||
            tile.getGroup() != tiles[number - 1].getGroup();
    rowOf[number] = rows - 1;
    columns = std::max(
        columns, static_cast<double>(trace.tiles.countTilesToLeft(tile) + 1));
  }
  for (const TracedItem &item :
       ArrayRef(trace.items).take_front(kMaxDrawnItems)) {
    const TileMap::Tile *tile =
        item[WorkField::Live] ? trace.tiles.find(item) : nullptr;
    std::string color = tile ? getColor(item.start / trace.end) : kRed.str();
    svg.fillSpaced(
        kTimeline.cell(0, item.place, 1, static_cast<double>(trace.places))
            .strip(item.start / trace.end,
                   (item.start + item.duration) / trace.end),
        color);
    if (!tile)
      continue;
    Box box =
        kMap.cell(static_cast<double>(trace.tiles.countTilesToLeft(*tile)),
                  rowOf[tile - tiles.data()], columns, rows);
    auto k = static_cast<double>(tile->kEnd - tile->kBegin);
    svg.fillSpaced(k > 0
                       ? box.strip((item[WorkField::KBegin] - tile->kBegin) / k,
                                   (item[WorkField::KEnd] - tile->kBegin) / k)
                       : box,
                   color);
  }
  drawWaits(svg, trace);
  return svg.finish();
}
