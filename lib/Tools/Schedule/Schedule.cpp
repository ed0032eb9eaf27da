//===- Schedule.cpp - The tilework-schedule tool --------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tools/Tools.h"

#include "BuiltinProblems.h"
#include "Checker/Search.h"
#include "ScheduleFlags.h"
#include "ScheduleOutput.h"
#include "Tools/TraceFile.h"
#include "Tuning/CostModel.h"
#include "mlir/Support/DebugStringHelper.h"
#include "tilework/Compiler/Registration.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InterleavedRange.h"

using namespace mlir;
using namespace mlir::tw;
using llvm::formatv;
namespace cl = llvm::cl;

namespace {
struct Flags : ScheduleFlags {
  cl::opt<bool> json{"json", cl::desc("Print each CTA's items as JSON"),
                     cl::cat(getToolCategory())};
  cl::opt<std::string> plot{"plot", cl::desc("Draw the launch"),
                            cl::value_desc("path.svg"),
                            cl::cat(getToolCategory())};
  cl::opt<std::string> perfetto{
      "perfetto", cl::desc("Write the timelines for Perfetto"),
      cl::value_desc("path.json"), cl::cat(getToolCategory())};
  cl::opt<std::string> trace{
      "trace", cl::desc("Add a launch that tilework-run has recorded to those"),
      cl::value_desc("path.json"), cl::cat(getToolCategory())};
  cl::opt<bool> compare{"compare",
                        cl::desc("Rank the library's variants for the problem, "
                                 "or the schedulers for a given tile"),
                        cl::cat(getToolCategory())};
  cl::opt<bool> sweep{"sweep", cl::desc("Check many seeded problems"),
                      cl::cat(getToolCategory())};
  cl::opt<unsigned> count{
      "count", cl::desc("How many problems a sweep tries in each space"),
      cl::init(400), cl::cat(getToolCategory())};
  cl::opt<bool> exhaustive{
      "exhaustive",
      cl::desc("Check every problem and count of CTAs up to a bound"),
      cl::cat(getToolCategory())};
  cl::opt<unsigned> bound{
      "bound",
      cl::desc("The most tiles of a size under --exhaustive; by default as "
               "many as take a few seconds"),
      cl::cat(getToolCategory())};
  cl::opt<uint64_t> seed{"seed", cl::desc("The seed of a sweep"),
                         cl::cat(getToolCategory())};
};

class Tool {
public:
  Tool(const Flags &flags, const DialectRegistry &registry)
      : flags(flags), context(registry, MLIRContext::Threading::DISABLED) {
    context.loadDialect<TWDialect>();
    context.printOpOnDiagnostic(false);
  }

  Status run() {
    bool draws = !flags.plot.empty() || !flags.perfetto.empty();
    if (flags.sweep + flags.exhaustive + flags.compare + (flags.json || draws) >
        1)
      return Status::invalid(
          "--sweep, --exhaustive and --compare exclude each other, --json, "
          "--plot and --perfetto");
    if (flags.bound.getNumOccurrences() &&
        (!flags.exhaustive || flags.bound == 0 || flags.bound > 1000))
      return Status::invalid(
          "--bound needs --exhaustive, and a value from 1 to 1000");
    if (!flags.trace.empty() && !draws)
      return Status::invalid("--trace needs --plot or --perfetto");
    if (!flags.trace.empty())
      TILEWORK_TRY(readTrace(flags.trace, measured));
    TILEWORK_TRY(flags.readProblem(keys));
    TILEWORK_TRY(flags.readDevice(device));
    TILEWORK_TRY(flags.readSchedule(context, sources, module, spec));
    if (!spec.space && keys)
      chooseSpace(*keys, context, spec);
    if (spec.tile.empty() && spec.scheduler.getSteps())
      spec.tile = {128, 64};
    if (spec.tile.empty()) {
      bool isMatrix =
          spec.space
              ? spec.space.isMatrix()
              : !isa<SplitKVAttr>(spec.scheduler.getSplit()) &&
                    (!spec.scheduler.getOrder() ||
                     isa<MatrixOrderAttrInterface>(spec.scheduler.getOrder()));
      spec.tile = isMatrix ? SmallVector<int64_t>{128, 128, 64}
                           : SmallVector<int64_t>{128, 128};
    }
    if (flags.sweep || flags.exhaustive)
      return search();
    if (!keys)
      return Status::invalid("give a problem, as a JSON file or as flags such "
                             "as --m, --n and --k; or use --sweep");
    TILEWORK_TRY(takeProblem());
    if (!flags.compare)
      return check();
    return flags.hasSchedule() ? compare() : explainChoice();
  }

private:
  Status takeProblem() {
    simulator = compile(spec);
    return simulator ? readProblem(*keys, simulator->getReference(), problem)
                     : Status::invalid("");
  }

  Status explainChoice() {
    constexpr size_t kShown = 16;
    std::optional<llvm::json::Object> request = getRequest(problem, spec.space);
    // The library has no kernel for it.
    if (!request)
      return compare();
    (*request)["ctas"] = device.ctas;
    std::vector<Variant> variants;
    TILEWORK_TRY(rankVariants(std::move(*request), context, variants));
    llvm::outs() << explain(ArrayRef(variants).take_front(kShown));
    return {};
  }

  std::unique_ptr<Simulator> compile(const ScheduleSpec &of) {
    return Simulator::create(of, of.loc ? Location(of.loc)
                                        : UnknownLoc::get(&context));
  }

  static std::string spell(SchedulerAttr scheduler) {
    std::string text = debugString(scheduler);
    return StringRef(text).split('<').second.drop_back().str();
  }

  static std::string describe(const ScheduleSpec &of) {
    auto defined = dyn_cast<DefinedSpaceAttr>(of.space);
    std::string space =
        defined ? debugString(defined.getName())
                : StringRef(debugString(of.space)).split('.').second.str();
    return formatv("{0} over {1}, tile {2}", spell(of.scheduler), space,
                   llvm::interleaved(of.tile, "x").str());
  }

  Status check() {
    Trace trace;
    CounterExample example = {problem, device, ""};
    TILEWORK_TRY(
        checkLaunch(*simulator, problem, device, trace, example.fault));
    if (!example.fault.empty()) {
      shrink(*simulator, example);
      return Status::invalid(example.describe(*simulator));
    }
    if (!flags.plot.empty())
      TILEWORK_TRY(
          writeFile(flags.plot, plot(trace, describe(spec), measured)));
    if (!flags.perfetto.empty()) {
      appendPredictedEvents(trace, measured);
      TILEWORK_TRY(writeFile(flags.perfetto, encodeForPerfetto(measured)));
    }
    flags.json ? printJson(trace) : printSummary(trace, describe(spec));
    return {};
  }

  /// Returns the given scheduler with each order of the file.
  SmallVector<SchedulerAttr> listOwnOrders() {
    SmallVector<SchedulerAttr> schedulers;
    if (module)
      for (OrderOp order : module->getOps<OrderOp>())
        schedulers.push_back(vary(
            spec.scheduler,
            DefinedOrderAttr::get(&context, FlatSymbolRefAttr::get(order))));
    return schedulers;
  }

  /// Returns the given scheduler with that order, and the dispatch, split and
  /// reduction of `base`. Steps keep their reduction.
  SchedulerAttr vary(SchedulerAttr base, Attribute order) {
    SchedulerAttr turns =
        spec.scheduler.getSteps() && !base.getSteps() ? spec.scheduler : base;
    return SchedulerAttr::get(
        &context, base.getDispatch(), order, base.getSplit(),
        turns.getReduction(), spec.scheduler.getCluster(),
        spec.scheduler.getSwap(), spec.scheduler.getPair(), turns.getSteps());
  }

  SmallVector<ScheduleSpec> listSearched() {
    if (spec.space)
      return {spec};
    if (!module || spec.scheduler.getOrder())
      return listBuiltinSpaces(spec);
    // The file has only orders.
    SmallVector<ScheduleSpec> specs;
    for (SchedulerAttr scheduler : listOwnOrders())
      llvm::append_range(specs, listBuiltinSpaces(with(scheduler)));
    return specs;
  }

  Status search() {
    if (flags.count == 0)
      return Status::invalid("--count is 0, so the sweep would check nothing");
    if (keys && !isOnlyMask(*keys)) {
      TILEWORK_TRY(takeProblem());
      TILEWORK_TRY(check());
    }
    for (const ScheduleSpec &each : listSearched()) {
      simulator = compile(each);
      if (!simulator)
        return Status::invalid("");
      TILEWORK_TRY(flags.sweep ? sweepSpace() : exhaustSpace());
    }
    if (flags.sweep)
      llvm::outs() << "The first quarter had sizes at the edges of a tile; all "
                      "ran on up to 24 clusters, "
                   << (spec.scheduler.isCooperative() ? "all resident"
                                                      : "not all resident")
                   << ". This is a test, not a proof.\n";
    else
      llvm::outs()
          << "A bound of B means sizes of 0 to B tiles, or blocks of a "
             "tw.space, whose last has one element, all but one or all; "
             "up to B groups, sequences or entries of a list; and every value "
             "of a tw.space.draw. Larger problems are not proven.\n";
    return {};
  }

  static std::string describe(const Coverage &coverage) {
    std::string text = formatv("the largest had {0} tiles", coverage.mostTiles);
    return coverage.refused == 0
               ? text
               : formatv("{0}; {1} more were refused ({2})", text,
                         coverage.refused, coverage.refusal);
  }

  Status sweepSpace() {
    Coverage done;
    TILEWORK_TRY(sweep(*simulator, flags.count, flags.seed, done));
    llvm::outs() << formatv("{0}: no fault in {1} problems of seed {2}; {3}\n",
                            describe(simulator->getSpec()), done.problems,
                            flags.seed.getValue(), describe(done));
    return {};
  }

  Status exhaustSpace() {
    Coverage done;
    TILEWORK_TRY(exhaust(*simulator, flags.bound, done));
    llvm::outs() << formatv(
        "{0}: no fault in all {1} problems up to a bound "
        "of {2}, each on every count of CTAs up to {3}; {4}\n",
        describe(simulator->getSpec()), done.problems, done.bound,
        done.mostCtas, describe(done));
    return {};
  }

  ScheduleSpec with(SchedulerAttr scheduler) const {
    ScheduleSpec changed = spec;
    changed.scheduler = scheduler;
    return changed;
  }

  /// Returns the given scheduler, and its cluster with other orders, splits and
  /// dispatches.
  SetVector<SchedulerAttr> listSchedulers() {
    // The given order comes first, since a space may take no other.
    SmallVector<Attribute> orders = {spec.scheduler.getOrder()};
    for (StringRef name : {"along_n", "along_m", "swizzle<8>", "swizzle_n<8>",
                           "forward", "flipped", "rotated", "longest_first"}) {
      Attribute order =
          parseScheduler(("order = " + name).str(), context).getOrder();
      if (order != spec.space.getOrder(spec.scheduler))
        orders.push_back(order);
    }
    for (SchedulerAttr own : listOwnOrders())
      orders.push_back(own.getOrder());

    SetVector<SchedulerAttr> schedulers;
    schedulers.insert(spec.scheduler);
    for (Attribute order : orders)
      for (StringRef rest :
           {"dispatch = persistent", "dispatch = transient", "dispatch = queue",
            "split = split_k<2>", "split = split_k<4>", "split = split_k<16>",
            "split = stream_k", "split = stream_k<1>",
            "dispatch = queue, split = split_kv",
            "dispatch = queue, steps = ascending, reduction = ordered",
            "dispatch = queue, steps = descending, reduction = ordered",
            "dispatch = queue, steps = descending, reduction = atomic"})
        schedulers.insert(vary(parseScheduler(rest, context), order));
    return schedulers;
  }

  Status compare() {
    // By time, and then by traffic.
    std::multimap<std::pair<double, double>, std::string> ranking;
    for (SchedulerAttr scheduler : listSchedulers()) {
      // Only the given scheduler has to suit the problem.
      bool isGiven = scheduler == spec.scheduler;
      if (!isGiven && scheduler.isCooperative() &&
          device.resident < device.ctas)
        continue;
      ScopedDiagnosticHandler quiet(
          &context, [&](Diagnostic &) { return failure(isGiven); });
      simulator = compile(with(scheduler));
      Trace trace;
      CounterExample example = {problem, device, ""};
      Status status = simulator ? checkLaunch(*simulator, problem, device,
                                              trace, example.fault)
                                : Status::invalid("");
      if (!example.fault.empty())
        return Status::invalid(spell(scheduler), ": ",
                               example.describe(*simulator));
      if (status.failed() && isGiven)
        return status;
      if (status.failed())
        continue;
      Metrics metrics(trace);
      ranking.emplace(
          std::pair(metrics.microseconds, metrics.trafficBytes),
          formatv("{0,8:f1} {1,8:f2} {2,6:P1} {3,8:P1} {4,9:f1}  {5}\n",
                  metrics.microseconds, metrics.waves, metrics.idleShare,
                  metrics.paddingShare, metrics.trafficBytes / 1e6,
                  spell(scheduler)));
    }
    llvm::outs() << " est. us    waves   idle  padding   est. MB  scheduler\n";
    for (StringRef line : llvm::make_second_range(ranking))
      llvm::outs() << line;
    return {};
  }

  const Flags &flags;
  MLIRContext context;
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler{sources, &context};
  OwningOpRef<ModuleOp> module;
  ScheduleSpec spec;
  std::unique_ptr<Simulator> simulator;
  /// The problem as it was given, and as the space's reference has read it.
  std::optional<llvm::json::Object> keys;
  Problem problem;
  SimulatedDevice device;
  std::vector<TraceEvent> measured;
};
} // namespace

int tw::scheduleMain(int argc, char **argv, DialectRegistry &registry) {
  Flags flags;
  parseCommandLine(argc, argv, "Checks, measures and draws a tile schedule\n");
  registerDialects(registry);
  return finish(Tool(flags, registry).run());
}

int tw::scheduleMain(int argc, char **argv) {
  DialectRegistry registry;
  return scheduleMain(argc, argv, registry);
}
