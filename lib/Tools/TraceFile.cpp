//===- TraceFile.cpp - Traces in files ------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TraceFile.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tw;
namespace json = llvm::json;

static constexpr int64_t kVersion = 1;

/// Puts each element on a line of its own.
static std::string encode(StringRef start, const json::Array &elements) {
  std::string text = start.str() + '[';
  for (auto [index, element] : llvm::enumerate(elements))
    text += llvm::formatv("{0}\n{1}", index ? "," : "", element);
  return text + "\n]}\n";
}

std::string tw::encodeTrace(ArrayRef<TraceEvent> events) {
  int64_t zero = std::numeric_limits<int64_t>::max();
  for (const TraceEvent &event : events)
    zero = std::min(zero, event.start);
  json::Array items;
  for (const TraceEvent &event : events)
    items.push_back(json::Object{{"cta", event.cta},
                                 {"sm", event.sm},
                                 {"role", json::fixUTF8(event.role)},
                                 {"item", json::fixUTF8(event.item)},
                                 {"start_ns", event.start - zero},
                                 {"end_ns", event.end - zero}});
  return encode(
      tilework::concat(R"({"tilework_trace":)", kVersion, R"(,"items":)"),
      items);
}

static bool readEvent(const json::Value &value, TraceEvent &event,
                      json::Path path) {
  constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();
  json::ObjectMapper fields(value, path);
  int64_t cta = 0, sm = 0;
  if (!fields || !fields.map("cta", cta) || !fields.map("sm", sm) ||
      !fields.map("role", event.role) || !fields.map("item", event.item) ||
      !fields.map("start_ns", event.start) || !fields.map("end_ns", event.end))
    return false;
  event.cta = static_cast<int32_t>(cta);
  event.sm = static_cast<int32_t>(sm);
  if (std::min({cta, sm, event.start}) >= 0 && std::max(cta, sm) < kMaxIndex &&
      event.start <= event.end)
    return true;
  path.report("a number is out of range, or the item ends before it starts");
  return false;
}

Status tw::readTrace(StringRef path, std::vector<TraceEvent> &events) {
  json::Object trace;
  TILEWORK_TRY(readJsonObject(path, "a trace", trace));
  const json::Array *items = trace.getArray("items");
  std::optional<int64_t> version = trace.getInteger("tilework_trace");
  if (version && *version != kVersion)
    return Status::invalid("'", path.str(), "' is a trace of version ",
                           *version, ", but this Tilework reads ", kVersion);
  if (!version || !items)
    return Status::invalid("'", path.str(),
                           "' is not a trace from tilework-run --trace");
  json::Path::Root root("items");
  for (auto [index, item] : llvm::enumerate(*items))
    if (!readEvent(item, events.emplace_back(), json::Path(root).index(index)))
      return Status::invalid("'", path.str(),
                             "': ", llvm::toString(root.getError()));
  return {};
}

std::string tw::encodeForPerfetto(std::vector<TraceEvent> events) {
  struct Track {
    std::string role;
    int64_t end;
  };
  llvm::sort(events, [](const TraceEvent &lhs, const TraceEvent &rhs) {
    return lhs.start < rhs.start;
  });
  json::Array records;
  std::map<int32_t, std::vector<Track>> tracksBySm;
  for (const TraceEvent &event : events) {
    // Perfetto gives the process 0 and the thread 0 a meaning of their own.
    int64_t process = event.sm + 1;
    auto name = [&](StringRef kind, int64_t thread, std::string text) {
      records.push_back(json::Object{{"ph", "M"},
                                     {"name", kind},
                                     {"pid", process},
                                     {"tid", thread},
                                     {"args", json::Object{{"name", text}}}});
    };
    std::vector<Track> &tracks = tracksBySm[event.sm];
    if (tracks.empty())
      name("process_name", 0, tilework::concat("SM ", event.sm));
    // CTAs that share an SM need tracks of their own.
    size_t index = llvm::find_if(tracks,
                                 [&](const Track &track) {
                                   return track.role == event.role &&
                                          track.end <= event.start;
                                 }) -
                   tracks.begin();
    int64_t thread = process << 16 | static_cast<int64_t>(index);
    if (index == tracks.size()) {
      tracks.push_back({event.role, 0});
      name("thread_name", thread, event.role);
    }
    tracks[index].end = event.end;
    records.push_back(json::Object{{"ph", "X"},
                                   {"name", event.item},
                                   {"pid", process},
                                   {"tid", thread},
                                   {"ts", event.start / 1e3},
                                   {"dur", (event.end - event.start) / 1e3},
                                   {"args", json::Object{{"cta", event.cta}}}});
  }
  return encode(R"({"displayTimeUnit":"ns","traceEvents":)", records);
}
