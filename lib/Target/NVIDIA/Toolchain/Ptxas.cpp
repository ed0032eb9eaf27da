//===- Ptxas.cpp - Choosing and running a ptxas ---------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ptxas.h"

#include "Support/Chip.h"
#include "Target/Common/Toolchain.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/xxhash.h"

#include <dlfcn.h>
#include <mutex>

using namespace mlir;
using namespace mlir::tw;

namespace {
struct Ptxas {
  std::string path;
  /// Whether the user has asked for this one.
  bool isChosen = false;
};

/// What this process has learned about the candidates.
struct PtxasFindings {
  std::mutex mutex;
  /// By chip, identity and path. Empty for a usable one.
  llvm::StringMap<std::string> defects;
  llvm::StringSet<> remarks;
};
} // namespace

static PtxasFindings &getFindings() {
  static auto *findings = new PtxasFindings;
  return *findings;
}

static SmallVector<Ptxas> listPtxas() {
  namespace fs = llvm::sys::fs;
  using llvm::sys::Process;
  SmallVector<Ptxas> found;
  if (std::optional<std::string> chosen = Process::GetEnv("TILEWORK_PTXAS")) {
    if (!chosen->empty())
      found.push_back({*chosen, /*isChosen=*/true});
    return found;
  }

  auto consider = [&](const Twine &path) {
    if (fs::can_execute(path) && llvm::none_of(found, [&](const Ptxas &other) {
          return fs::equivalent(path, other.path);
        }))
      found.push_back({path.str()});
  };
  for (StringRef variable : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"})
    if (std::optional<std::string> toolkit = Process::GetEnv(variable))
      consider(*toolkit + "/bin/ptxas");
  std::string searched = Process::GetEnv("PATH").value_or("");
  for (StringRef directory : llvm::split(searched, ':'))
    if (!directory.empty())
      consider(directory + "/ptxas");
  // Our library lies one directory below where the wheel is installed.
  SmallString<128> library;
  if (Dl_info self; dladdr(reinterpret_cast<void *>(&listPtxas), &self) &&
                    !fs::real_path(self.dli_fname, library))
    consider(llvm::sys::path::parent_path(library) +
             "/../nvidia/cu13/bin/ptxas");
  consider("/usr/local/cuda/bin/ptxas");
  return found;
}

std::string tw::getExtraPtxasFlags() {
  return llvm::sys::Process::GetEnv("TILEWORK_PTXAS_FLAGS").value_or("");
}

/// The size and the start of the file will do. All of it has tens of megabytes.
static std::string identify(const Ptxas &ptxas) {
  constexpr uint64_t kStartBytes = 8192;
  uint64_t size = 0;
  if (llvm::sys::fs::file_size(ptxas.path, size))
    return ptxas.path;
  auto start = llvm::MemoryBuffer::getFileSlice(
      ptxas.path, std::min(size, kStartBytes), /*Offset=*/0,
      /*IsVolatile=*/true);
  return llvm::formatv("{0} {1:x}{2}", size,
                       start ? llvm::xxh3_64bits((*start)->getBuffer()) : 0,
                       getExtraPtxasFlags());
}

static llvm::Expected<ToolRun> assemble(const Ptxas &ptxas, StringRef ptx,
                                        StringRef chip) {
  const Chip *known = lookupChip(chip);
  SmallVector<StringRef> flags = {"-v", "-arch",
                                  known ? known->getArchitecture() : chip};
  std::string extra = getExtraPtxasFlags();
  llvm::SplitString(extra, flags);
  return tryTool(ptxas.path, flags, ptx);
}

static std::string explainFailure(const ToolRun &run) {
  StringRef line = StringRef(run.log).trim().split('\n').first;
  if (line.empty())
    return llvm::formatv("it exits with {0} and no cubin", run.status);
  // The name of a temporary file tells nothing.
  return llvm::Regex("^ptxas .*, line [0-9]+; ").sub("", line);
}

/// Returns why it cannot assemble any kernel for the chip, or an empty string.
static std::string findDefect(const Ptxas &ptxas, StringRef chip) {
  std::string key = (chip + " " + identify(ptxas) + " " + ptxas.path).str();
  PtxasFindings &findings = getFindings();
  std::scoped_lock lock(findings.mutex);
  if (auto known = findings.defects.find(key); known != findings.defects.end())
    return known->second;
  const Chip *target = lookupChip(chip);
  if (!target)
    return "";
  std::string empty =
      llvm::formatv(".version {0}.{1}\n.target {2}\n", target->ptxVersion / 10,
                    target->ptxVersion % 10, target->getArchitecture());
  empty += ".address_size 64\n.visible .entry empty() { ret; }\n";
  std::optional<ToolRun> run =
      llvm::expectedToStdOptional(assemble(ptxas, empty, chip));
  if (!run)
    return "";
  return findings.defects[key] = run->succeeded() ? "" : explainFailure(*run);
}

static void remarkOnce(const Ptxas &ptxas, StringRef chip, StringRef defect,
                       MLIRContext *context) {
  PtxasFindings &findings = getFindings();
  std::scoped_lock lock(findings.mutex);
  if (findings.remarks.insert((chip + " " + ptxas.path).str()).second)
    emitRemark(UnknownLoc::get(context))
        << "passing over " << ptxas.path << ", which cannot assemble for "
        << chip << ": " << defect;
}

FailureOr<Cubin> tw::runPtxas(StringRef ptx, StringRef chip, Location loc) {
  for (const Ptxas &ptxas : listPtxas()) {
    llvm::Expected<ToolRun> run = assemble(ptxas, ptx, chip);
    if (!run)
      return emitError(loc, llvm::toString(run.takeError()));
    if (run->succeeded())
      return Cubin{std::move(run->output), run->log, identify(ptxas)};
    std::string defect;
    if (!ptxas.isChosen)
      defect = run->status < 0 ? explainFailure(*run) : findDefect(ptxas, chip);
    if (defect.empty())
      return emitError(loc) << ptxas.path << " failed: " << run->log;
    remarkOnce(ptxas, chip, defect, loc.getContext());
  }
  return Cubin();
}

std::string tw::describePtxas() {
  SmallVector<std::string> found;
  for (const Ptxas &ptxas : listPtxas()) {
    std::string log =
        llvm::expectedToStdOptional(tryTool(ptxas.path, {"--version"}, ""))
            .value_or(ToolRun())
            .log;
    SmallVector<StringRef> version;
    bool isKnown = llvm::Regex(", V([0-9.]+)").match(log, &version);
    found.push_back(llvm::formatv("{0} ({1})", ptxas.path,
                                  isKnown ? version[1] : "no version"));
  }
  return found.empty() ? "none, so the driver compiles the PTX"
                       : llvm::join(found, ", then ");
}

bool tw::prefersOtherPtxas(StringRef assembler, StringRef chip) {
  for (const Ptxas &ptxas : listPtxas()) {
    if (identify(ptxas) == assembler)
      return false;
    if (ptxas.isChosen || findDefect(ptxas, chip).empty())
      return true;
  }
  return false;
}
