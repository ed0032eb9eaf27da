//===- ToolSupport.cpp - What the tools share -----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ToolSupport.h"

#include "Driver/BuildId.h"
#include "Support/TextLimits.h"
#include "Target/NVIDIA/Toolchain/Ptxas.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::tw;

llvm::cl::OptionCategory &tw::getToolCategory() {
  static llvm::cl::OptionCategory category("Tilework options");
  return category;
}

void tw::parseCommandLine(int argc, char **argv, StringRef overview) {
  llvm::cl::HideUnrelatedOptions(getToolCategory());
  llvm::cl::AddExtraVersionPrinter([](raw_ostream &stream) {
    stream << "Tilework: " << getBuildId() << "\nptxas: " << describePtxas()
           << '\n';
  });
  llvm::cl::ParseCommandLineOptions(argc, argv, overview);
}

int tw::finish(const Status &status) {
  // Executed code prints through C's streams.
  std::fflush(stdout);
  if (!status.failed())
    return EXIT_SUCCESS;
  // The compiler's diagnostics say "error" themselves.
  StringRef message = status.getMessage();
  if (!message.empty())
    llvm::errs() << (message.contains("error: ") ? "" : "error: ") << message
                 << '\n';
  return EXIT_FAILURE;
}

Status tw::readFile(StringRef path,
                    std::unique_ptr<llvm::MemoryBuffer> &contents) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer)
    return Status::invalid("cannot read '", path.str(),
                           "': ", buffer.getError().message());
  contents = std::move(*buffer);
  return {};
}

Status tw::readText(StringRef path,
                    std::unique_ptr<llvm::MemoryBuffer> &contents) {
  TILEWORK_TRY(readFile(path, contents));
  StringRef text = contents->getBuffer();
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return Status::invalid("'", path.str(),
                           "' is UTF-16 text; save it as UTF-8");
  if (text.consume_front("\xEF\xBB\xBF"))
    contents = llvm::MemoryBuffer::getMemBufferCopy(
        text, contents->getBufferIdentifier());
  return {};
}

Status tw::readJsonObject(StringRef path, StringRef contents,
                          llvm::json::Object &object) {
  std::unique_ptr<llvm::MemoryBuffer> text;
  TILEWORK_TRY(readText(path, text));
  if (std::optional<ParserLimit> limit = checkParserLimits(text->getBuffer()))
    return Status::invalid("'", path.str(), "': ", limit->reason.str());
  llvm::Expected<llvm::json::Value> value =
      llvm::json::parse(text->getBuffer());
  if (!value)
    return Status::invalid(
        "'", path.str(), "' is not JSON: ", llvm::toString(value.takeError()));
  if (!value->getAsObject())
    return Status::invalid("'", path.str(), "' must hold one JSON object with ",
                           contents.str());
  object = std::move(*value->getAsObject());
  return {};
}

static llvm::Error writeTo(llvm::raw_fd_ostream &stream, StringRef contents) {
  stream << contents;
  stream.flush();
  std::error_code error = stream.error();
  stream.clear_error();
  return llvm::errorCodeToError(error);
}

static llvm::Error replaceFile(StringRef path, StringRef contents) {
  namespace fs = llvm::sys::fs;
  // A device or a pipe cannot be replaced.
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path))) {
    std::error_code error;
    llvm::raw_fd_ostream stream(path, error);
    return error ? llvm::errorCodeToError(error) : writeTo(stream, contents);
  }
  // Write through a symbolic link, not over it.
  SmallString<128> target;
  if (fs::real_path(path, target))
    target = path;
  llvm::Expected<fs::TempFile> temporary =
      fs::TempFile::create(target + ".%%%%%%.tmp");
  if (!temporary)
    return temporary.takeError();
  llvm::raw_fd_ostream stream(temporary->FD, /*shouldClose=*/false);
  if (llvm::Error error = writeTo(stream, contents))
    return llvm::joinErrors(std::move(error), temporary->discard());
  return temporary->keep(target);
}

Status tw::writeFile(StringRef path, StringRef contents) {
  std::error_code error = llvm::errorToErrorCode(replaceFile(path, contents));
  if (!error)
    return {};
  return Status::failure("cannot write '", path.str(), "': ", error.message(),
                         error == std::errc::no_space_on_device
                             ? "; free some space, or write to another disk"
                             : "");
}

Status tw::parseAssignments(const llvm::cl::list<std::string> &option,
                            std::map<std::string, std::string> &values) {
  std::string flag =
      (option.ArgStr.size() == 1 ? "-" : "--") + option.ArgStr.str();
  for (const std::string &text : option) {
    auto [name, value] = StringRef(text).split('=');
    if (name.empty() || value.empty())
      return Status::invalid(flag, " takes NAME=VALUE, not '", text, "'");
    if (!values.emplace(name, value).second)
      return Status::invalid(flag, " sets '", name.str(), "' twice");
  }
  return {};
}

Status ProgramFlags::load(ProgramOptions options,
                          std::unique_ptr<Program> &program) const {
  TILEWORK_TRY(parseAssignments(definitions, options.parameters));
  std::unique_ptr<llvm::MemoryBuffer> source;
  TILEWORK_TRY(readText(input, source));
  return Program::create(std::move(source), std::move(options), program);
}
