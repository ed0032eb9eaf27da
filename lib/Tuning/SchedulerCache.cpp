//===- SchedulerCache.cpp - Schedulers, made once -------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SchedulerCache.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::Status;

SchedulerCache::SchedulerCache(MLIRContext &context)
    : context(context.getOrLoadDialect<TWDialect>()->getContext()) {}

Status SchedulerCache::parse(StringRef text, PartialScheduler &keys) {
  if (auto found = parsed.find(text); found != parsed.end()) {
    keys = found->second;
    return {};
  }
  std::string reason;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (reason.empty())
      reason = diagnostic.str();
  });
  FailureOr<PartialScheduler> result = PartialScheduler::parse(text, *context);
  if (failed(result))
    return Status::invalid("parameter 'scheduler' cannot be '", text.str(),
                           "': ", reason, "; it takes 'key = value' pairs");
  keys = parsed[text] = *result;
  return {};
}

std::string SchedulerCache::spell(const PartialScheduler &keys) {
  auto ofPart = [](Attribute part) {
    return part ? reinterpret_cast<intptr_t>(part.getAsOpaquePointer()) : -1;
  };
  auto ofFlag = [](std::optional<bool> flag) { return flag ? *flag : -1; };
  ClusterShape cluster = keys.cluster.value_or(ClusterShape{-1, -1});
  auto [entry, isNew] = spelled.try_emplace(
      Identity{ofPart(keys.dispatch), ofPart(keys.order), ofPart(keys.split),
               ofPart(keys.reduction), ofPart(keys.steps), cluster.alongM,
               cluster.alongN, ofFlag(keys.swap), ofFlag(keys.pair)});
  if (isNew)
    entry->second = keys.str();
  return entry->second;
}
