//===- Imports.cpp - Code shared between files ----------------------------===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// MLIR's parser reads one buffer, and cannot be given aliases. So the imported
// file is parsed first, and what it defines is printed onto the line of the
// import. That keeps the importer's line numbers, and the ops' own locations.
//
//===----------------------------------------------------------------------===//

#include "tilework/Compiler/Parse.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/AsmState.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::tw;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

static constexpr llvm::StringLiteral kDirective = "#tw.import";
static constexpr unsigned kMaxDepth = 16;

static LogicalResult expand(std::unique_ptr<llvm::MemoryBuffer> &source,
                            MLIRContext *context, unsigned depth);

/// Looks beside the importer, and then among the kernels beside our library.
static std::string findFile(StringRef name, StringRef importer) {
  SmallVector<SmallString<128>, 2> directories = {path::parent_path(importer)};
  if (Dl_info self;
      dladdr(reinterpret_cast<void *>(&findFile), &self) &&
      !fs::real_path(self.dli_fname, directories.emplace_back())) {
    path::remove_filename(directories.back());
    path::append(directories.back(), "kernels");
  }
  for (SmallString<128> &candidate : directories) {
    path::append(candidate, name);
    if (path::is_relative(name) && fs::is_regular_file(candidate))
      return candidate.str().str();
  }
  return name.str();
}

/// Returns the aliases and the private functions of a file, on one line.
static FailureOr<std::string> printDefinitions(const std::string &file,
                                               Location loc, unsigned depth) {
  if (depth == kMaxDepth)
    return emitError(loc) << "imports are nested " << kMaxDepth
                          << " deep; does '" << file << "' import itself?";
  auto buffer = llvm::MemoryBuffer::getFile(file);
  if (!buffer)
    return emitError(loc) << "cannot import '" << file
                          << "': " << buffer.getError().message();
  StringRef contents = (*buffer)->getBuffer();
  contents.consume_front("\xEF\xBB\xBF");
  std::unique_ptr<llvm::MemoryBuffer> source =
      llvm::MemoryBuffer::getMemBufferCopy(contents, file);
  if (failed(expand(source, loc.getContext(), depth + 1)))
    return failure();

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(source), SMLoc());
  Block block;
  AsmParserState definitions;
  if (failed(parseAsmSourceFile(sources, &block, ParserConfig(loc.getContext()),
                                &definitions)))
    return failure();

  std::string text;
  llvm::raw_string_ostream stream(text);
  for (const auto &alias : definitions.getAttributeAliasDefs())
    stream << '#' << alias.name << " = " << alias.value << ' ';
  for (const auto &alias : definitions.getTypeAliasDefs())
    stream << '!' << alias.name << " = " << alias.value << ' ';
  for (auto function : block.getOps<func::FuncOp>())
    if (function.isPrivate())
      function->print(stream << ' ',
                      OpPrintingFlags().enableDebugInfo().useLocalScope());
  // The printer's comments would swallow the rest of the line.
  llvm::Regex comment("^( *\\^bb.*:) +//.*$");
  return llvm::join(
      llvm::map_range(llvm::split(text, '\n'),
                      [&](StringRef line) { return comment.sub("\\1", line); }),
      " ");
}

static LogicalResult expand(std::unique_ptr<llvm::MemoryBuffer> &source,
                            MLIRContext *context, unsigned depth) {
  StringRef name = source->getBufferIdentifier();
  if (isBytecode(*source) || !source->getBuffer().contains(kDirective))
    return success();
  llvm::Regex directive("^[ \t]*#tw\\.import +\"([^\"]+)\"[ \t\r]*(//.*)?$");
  std::string text;
  unsigned number = 0;
  for (StringRef line : llvm::split(source->getBuffer(), '\n')) {
    Location loc = FileLineColLoc::get(context, name, ++number, 1);
    FailureOr<std::string> replacement = line.str();
    if (SmallVector<StringRef> groups; directive.match(line, &groups))
      replacement = printDefinitions(findFile(groups[1], name), loc, depth);
    else if (line.ltrim().starts_with(kDirective))
      return emitError(loc)
             << "expected " << kDirective << " \"file\", on a line of its own";
    if (failed(replacement))
      return failure();
    text += *replacement + '\n';
  }
  source = llvm::MemoryBuffer::getMemBufferCopy(text, name);
  return success();
}

LogicalResult tw::expandImports(std::unique_ptr<llvm::MemoryBuffer> &source,
                                MLIRContext *context) {
  return expand(source, context, /*depth=*/0);
}
