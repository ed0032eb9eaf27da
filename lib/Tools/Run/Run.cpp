//===- Run.cpp - tilework-run ---------------------------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tools/Tools.h"

#include "KernelArguments.h"
#include "Npy.h"
#include "Support/Chip.h"
#include "Tools/TraceFile.h"
#include "Trials.h"

using namespace mlir;
using namespace mlir::tw;
using tilework::emulator::EmulatorOptions;
namespace cl = llvm::cl;

namespace {
enum class DeviceKind : uint8_t { Cpu, Gpu, Auto };

struct RunFlags : ProgramFlags {
  cl::opt<DeviceKind> device{
      "device", cl::desc("Where kernels run"), cl::init(DeviceKind::Cpu),
      cl::values(
          clEnumValN(DeviceKind::Cpu, "cpu", "On the emulator (the default)"),
          clEnumValN(DeviceKind::Gpu, "gpu", "On the first GPU"),
          clEnumValN(DeviceKind::Auto, "auto",
                     "On a GPU if one fits the target")),
      cl::cat(getToolCategory())};
  cl::list<std::string> inputs{
      "arg", cl::desc("A .npy file, or a number, for an argument"),
      cl::value_desc("NAME=VALUE"), cl::cat(getToolCategory())};
  cl::list<std::string> outputs{
      "out", cl::desc("Write an argument to a .npy file"),
      cl::value_desc("NAME=PATH"), cl::cat(getToolCategory())};
  cl::opt<std::string> entry{
      "entry", cl::desc("The function to run; without arguments, @main"),
      cl::init("main"), cl::cat(getToolCategory())};
  cl::opt<int64_t> maxCtas{"max-ctas",
                           cl::desc("Plan for at most this many resident CTAs"),
                           cl::cat(getToolCategory())};
  cl::opt<int32_t> partitions{"partitions", cl::desc("The count of split_k<?>"),
                              cl::init(1), cl::cat(getToolCategory())};
  cl::opt<int64_t> resident{
      "resident", cl::desc("How many CTAs the emulator runs at once"),
      cl::init(EmulatorOptions().residentCtas), cl::cat(getToolCategory())};
  cl::opt<int64_t> held{
      "held", cl::desc("How many of those places another kernel holds"),
      cl::cat(getToolCategory())};
  cl::opt<bool> backwards{"backwards",
                          cl::desc("Start the last emulated CTA first"),
                          cl::cat(getToolCategory())};
  cl::opt<uint64_t> seed{
      "seed",
      cl::desc("Run emulated CTAs, threads and copies in a random order"),
      cl::cat(getToolCategory())};
  cl::opt<bool> sanitize{
      "sanitize", cl::desc("Find races and missing fences on the emulator"),
      cl::cat(getToolCategory())};
  cl::opt<unsigned> trials{
      "trials", cl::desc("How many orders and residencies --sanitize tries"),
      cl::init(3), cl::cat(getToolCategory())};
  cl::opt<double> timeout{
      "timeout", cl::desc("Make a debug build, whose waits fail after a time"),
      cl::value_desc("seconds"), cl::cat(getToolCategory())};
  cl::opt<std::string> trace{
      "trace", cl::desc("Record when each SM runs each item"),
      cl::value_desc("path.json"), cl::cat(getToolCategory())};
  cl::list<std::string> libraries{"shared-libs", cl::CommaSeparated,
                                  cl::desc("Libraries that host code may call"),
                                  cl::cat(getToolCategory())};
};

} // namespace

static Status chooseDevice(const RunFlags &flags, RunOptions &options,
                           std::string &target) {
  if (flags.maxCtas.getNumOccurrences())
    options.plan.maxCtas = flags.maxCtas;
  options.plan.partitions = flags.partitions;
  if (flags.resident < 1 || flags.resident > EmulatorOptions::kMaxResidentCtas)
    return Status::invalid("--resident is ", flags.resident.getValue(),
                           ", but must be between 1 and ",
                           EmulatorOptions::kMaxResidentCtas);
  if (flags.held < 0 || flags.held >= flags.resident)
    return Status::invalid("--held is ", flags.held.getValue(),
                           ", but must be 0 or more, and below --resident");
  if (flags.sanitize && flags.device == DeviceKind::Gpu)
    return Status::invalid("--sanitize needs the emulator, not --device=gpu");
  if (flags.trials.getNumOccurrences() && (!flags.sanitize || !flags.trials))
    return Status::invalid("--trials needs --sanitize, and a count above 0");
  options.device =
      EmulatorOptions{flags.resident,  flags.seed,     flags.held,
                      flags.backwards, flags.sanitize, /*outputs=*/{}};
  if (flags.device == DeviceKind::Cpu || flags.sanitize)
    return {};

  tilework::GpuInfo gpu;
  Status found = tilework::queryGpu(/*ordinal=*/0, gpu);
  if (const Chip *own = chooseChip(gpu.capability);
      own && !flags.target.getNumOccurrences())
    target = own->name;
  if (flags.device == DeviceKind::Auto) {
    bool fits = !found.failed() && tilework::runsOn(target, gpu);
    llvm::errs() << "note: running on " << (fits ? "GPU 0" : "the emulator")
                 << '\n';
    if (!fits)
      return {};
  }
  options.device = tilework::GpuOptions{/*ordinal=*/0, /*stream=*/nullptr,
                                        /*hostMemory=*/true};
  return found;
}

static Status execute(const RunFlags &flags, RunOptions options,
                      function_ref<Status(const RunOptions &)> run) {
  std::vector<TraceEvent> events;
  options.plan.trace = &events;
  TILEWORK_TRY(flags.sanitize ? runTrials(flags.trials, options, run)
                              : run(options));
  if (flags.trace.empty())
    return {};
  if (events.empty())
    llvm::errs() << "warning: the trace is empty; no tw.kernel ran an item of "
                    "a schedule\n";
  return writeFile(flags.trace, encodeTrace(events));
}

static Status runKernel(Program &program, const RunFlags &flags,
                        RunOptions options) {
  const Signature *kernel = nullptr;
  TILEWORK_TRY(program.findCallable(
      flags.entry.getNumOccurrences() ? flags.entry : flags.kernel, kernel));
  Assignments inputs, outputs;
  TILEWORK_TRY(parseAssignments(flags.inputs, inputs));
  TILEWORK_TRY(parseAssignments(flags.outputs, outputs));
  std::vector<HostArray> arrays(kernel->arguments.size());
  TILEWORK_TRY(prepareArguments(*kernel, inputs, outputs, arrays));

  SmallVector<int64_t> words;
  for (auto [spec, array] : llvm::zip_equal(kernel->specs, arrays))
    array.appendWords(spec.isArray, words);
  // The sanitizer starts anew at each launch, and a function's kernel may read
  // what an earlier one has written.
  if (auto *emulator = std::get_if<EmulatorOptions>(&options.device);
      emulator && !kernel->isFunction)
    for (auto [argument, array] : llvm::zip_equal(kernel->arguments, arrays))
      if (!inputs.count(argument.name))
        emulator->outputs.push_back(array.getData());
  TILEWORK_TRY(execute(flags, options, [&](const RunOptions &chosen) {
    return program.launch(*kernel, {words.data(), words.size()}, chosen);
  }));
  for (auto [argument, array] : llvm::zip_equal(kernel->arguments, arrays))
    if (auto output = outputs.find(argument.name); output != outputs.end())
      TILEWORK_TRY(writeFile(output->second, encodeNpy(array)));
  return {};
}

static Status run(const RunFlags &flags) {
  RunOptions options;
  ProgramOptions programOptions;
  programOptions.chip = flags.target;
  TILEWORK_TRY(chooseDevice(flags, options, programOptions.chip));
  programOptions.libraries = {flags.libraries.begin(), flags.libraries.end()};
  programOptions.timeout = flags.timeout;
  programOptions.traces = !flags.trace.empty();
  std::unique_ptr<Program> program;
  TILEWORK_TRY(flags.load(programOptions, program));
  TILEWORK_TRY(program->prepare(
      std::holds_alternative<tilework::GpuOptions>(options.device)));
  llvm::errs() << program->takeWarnings();

  bool namesKernel =
      !flags.inputs.empty() || !flags.outputs.empty() || !flags.kernel.empty();
  if (!namesKernel && program->hasEntryPoint(flags.entry))
    return execute(flags, options, [&](const RunOptions &chosen) {
      return program->call(flags.entry, chosen);
    });
  const Signature *kernel = nullptr;
  if (flags.entry.getNumOccurrences()
          ? program->findCallable(flags.entry, kernel).failed() ||
                !kernel->isFunction
          : !namesKernel && program->findCallable("", kernel).failed())
    return Status::invalid(
        "nothing to run: give a kernel and its arguments, or else a "
        "function @",
        flags.entry.getValue(), " without arguments and results");
  return runKernel(*program, flags, options);
}

int tw::runMain(int argc, char **argv) {
  RunFlags flags;
  parseCommandLine(argc, argv,
                   "Runs a Tilework kernel on .npy files, or runs @main\n");
  return finish(run(flags));
}
