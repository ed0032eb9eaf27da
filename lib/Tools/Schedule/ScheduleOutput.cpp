//===- ScheduleOutput.cpp - What tilework-schedule prints -----------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ScheduleOutput.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::tw;
using llvm::formatv;
using tilework::TraceEvent;

static SmallVector<NamedField> listFields(const Trace &trace) {
  const SpaceFacts &facts = trace.tiles.getFacts();
  SmallVector<NamedField> keys = facts.tileNames;
  keys.append({{"k_begin", WorkField::KBegin}, {"k_end", WorkField::KEnd}});
  for (auto [index, name] : llvm::enumerate(facts.fields))
    keys.push_back({name, getOwnField(index)});
  return keys;
}

void tw::printSummary(const Trace &trace, StringRef title) {
  Metrics metrics(trace);
  std::string waits;
  if (trace.spec.scheduler.getSteps())
    waits = formatv("waits      {0:P1} of the time, in {1} steps\n",
                    metrics.waitShare, trace.steps.size());
  llvm::outs()
      << title << '\n'
      << formatv("grid       {0} x {1} CTAs, {2} resident\n", trace.grid[0],
                 trace.grid[1], trace.places)
      << formatv("items      {0} live, {1} padding\n", metrics.liveItems,
                 trace.items.size() - metrics.liveItems)
      << formatv("workspace  {0} partial sums\n", trace.partialSums)
      << formatv("waves      {0:f2}\n", metrics.waves)
      << formatv("idle       {0:P1} of the time\n", metrics.idleShare) << waits
      << formatv("padding    {0:P1} of the arithmetic\n", metrics.paddingShare)
      << formatv("traffic    {0:f1} MB, estimated\n",
                 metrics.trafficBytes / 1e6)
      << formatv("time       {0:f1} us, estimated\n", metrics.microseconds)
      << "ok: each tile and K range is covered once and has one finisher, "
      << (waits.empty() ? "" : "each sum has its turns in order, ")
      << "clusters stay in step, and the launch ends\n";
}

static void printSteps(llvm::json::OStream &json, const Trace &trace,
                       const TracedItem &item) {
  ptrdiff_t index = &item - trace.items.data();
  auto step = llvm::partition_point(
      trace.steps, [&](const TracedStep &other) { return other.item < index; });
  for (; step != trace.steps.end() && step->item == index; ++step)
    json.object([&] {
      json.attribute("k", step->k);
      json.attribute("head", step->head);
      json.attribute("turn", step->turn);
      json.attribute("turns", step->turns);
      json.attribute("wait_microseconds", step->start - step->ready);
    });
}

void tw::printJson(const Trace &trace) {
  SmallVector<NamedField> keys = listFields(trace);
  std::vector<SmallVector<const TracedItem *, 1>> byCta(trace.grid[0] *
                                                        trace.grid[1]);
  for (const TracedItem &item : trace.items)
    if (item[WorkField::Live])
      byCta[item.cta].push_back(&item);
  Metrics metrics(trace);
  llvm::json::OStream json(llvm::outs());
  json.objectBegin();
  json.attributeArray("ctas", [&] {
    for (ArrayRef<const TracedItem *> items : byCta)
      json.array([&] {
        for (const TracedItem *item : items)
          json.object([&] {
            for (const NamedField &key : keys)
              json.attribute(key.name, (*item)[key.field]);
            if (trace.spec.scheduler.getSteps())
              json.attributeArray("steps",
                                  [&] { printSteps(json, trace, *item); });
          });
      });
  });
  json.attribute("grid", llvm::json::Array(trace.grid));
  json.attribute("partial_sums", trace.partialSums);
  json.attribute("waves", metrics.waves);
  json.attribute("idle_share", metrics.idleShare);
  if (trace.spec.scheduler.getSteps())
    json.attribute("wait_share", metrics.waitShare);
  json.attribute("padding_share", metrics.paddingShare);
  json.attribute("traffic_bytes", metrics.trafficBytes);
  json.attribute("microseconds", metrics.microseconds);
  json.objectEnd();
  llvm::outs() << '\n';
}

void tw::appendPredictedEvents(const Trace &trace,
                               std::vector<TraceEvent> &events) {
  SmallVector<NamedField> keys = listFields(trace);
  for (const TracedItem &item : trace.items) {
    auto fields = llvm::map_range(keys, [&](const NamedField &key) {
      return formatv("{0} = {1}", key.name, item[key.field]).str();
    });
    events.push_back({item.cta, item.place, "predicted",
                      llvm::join(llvm::to_vector(fields), ", "),
                      std::llround(1e3 * item.start),
                      std::llround(1e3 * (item.start + item.duration))});
  }
}
