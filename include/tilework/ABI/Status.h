//===- Status.h - The outcome of a runtime call -----------------*- C++ -*-===//
//
// Part of Tilework, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef TILEWORK_ABI_STATUS_H
#define TILEWORK_ABI_STATUS_H

#include <cstdint>
#include <sstream>
#include <string>

namespace tilework {

/// Joins the text of each part.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

class [[nodiscard]] Status {
public:
  enum class Code : uint8_t {
    Ok,
    /// The caller's source or arguments break a rule.
    Invalid,
    /// The device, the driver or the kernel failed.
    Failed
  };

  Status() = default;

  template <typename... Parts>
  static Status invalid(const Parts &...parts) {
    return {Code::Invalid, concat(parts...)};
  }
  template <typename... Parts>
  static Status failure(const Parts &...parts) {
    return {Code::Failed, concat(parts...)};
  }

  bool failed() const { return code != Code::Ok; }
  Code getCode() const { return code; }
  const std::string &getMessage() const { return message; }

private:
  Status(Code code, std::string message)
      : code(code), message(std::move(message)) {}

  Code code = Code::Ok;
  std::string message;
};

} // namespace tilework

/// Returns the status from the enclosing function if it is a failure.
#define TILEWORK_TRY(expression)                                               \
  do {                                                                         \
    if (::tilework::Status tried = (expression); tried.failed())               \
      return tried;                                                            \
  } while (false)

#endif // TILEWORK_ABI_STATUS_H
