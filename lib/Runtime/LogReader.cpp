//===- LogReader.cpp - Reads the log of a launch --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LogReader.h"

#include <algorithm>
#include <map>

using namespace tilework;

std::string tilework::fillHoles(std::string text, const int64_t *values,
                                size_t count) {
  for (size_t hole = std::string::npos; count > 0;) {
    hole = text.rfind("{}", hole);
    text.replace(hole, 2, std::to_string(values[--count]));
  }
  return text;
}

static std::string fillItem(std::string_view item, const MarkValues &values) {
  size_t count = 0;
  for (size_t at = 0; (at = item.find("{}", at)) != item.npos; ++at)
    ++count;
  std::vector<int64_t> wide(values.begin(), values.end());
  return fillHoles(std::string(item), wide.data(), count);
}

std::string tilework::describeMark(const char *role, const char *item,
                                   const MarkValues &values) {
  return (*role ? concat(", role \"", role, '"') : "") +
         (*item ? ", item " + fillItem(item, values) : "");
}

LogReader::LogReader(const LogRecord *first, const char *const *texts)
    : texts(texts) {
  // A kernel that is stopped may leave gaps.
  std::copy_if(first, first + LogRecord::kCapacity, std::back_inserter(records),
               [](const LogRecord &record) { return record.nanoseconds; });
}

Status LogReader::checkForHang(const char *kernel) const {
  // By wait and by CTA.
  std::map<int32_t, std::map<int32_t, LogRecord>> waiting;
  for (const LogRecord &record : records)
    if (record.wait >= 0)
      waiting[record.wait].emplace(record.cta, record);
  if (waiting.empty())
    return {};
  std::string report = concat("@", kernel, " hangs; these waits timed out:");
  for (const auto &[wait, byCta] : waiting) {
    const LogRecord &first = byCta.begin()->second;
    report += concat(
        "\n", texts[wait], ": CTA ", first.cta,
        describeMark(texts[first.mark], texts[first.mark + 1], first.values),
        " waits for ", texts[wait + 1]);
    if (byCta.size() > 1)
      report += concat(" (as in ", byCta.size() - 1, " more of the CTAs)");
  }
  return Status::failure(report);
}

Status LogReader::appendTrace(std::vector<TraceEvent> &events) const {
  if (records.size() == LogRecord::kCapacity)
    return Status::failure("a trace has room for ", LogRecord::kCapacity,
                           " steps of roles; trace a smaller problem");
  // An item ends at the next mark of its CTA and role.
  std::map<std::pair<int32_t, std::string_view>, size_t> unfinished;
  for (const LogRecord &record : records) {
    const char *role = texts[record.mark], *item = texts[record.mark + 1];
    if (auto last = unfinished.extract({record.cta, role}))
      events[last.mapped()].end = record.nanoseconds;
    if (!*item)
      continue;
    unfinished[{record.cta, role}] = events.size();
    events.push_back({record.cta, record.sm, role,
                      fillItem(item, record.values), record.nanoseconds,
                      record.nanoseconds});
  }
  return {};
}
