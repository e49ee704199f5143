#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace tilery {

// Whose fault a failure is. This decides the exit status, the C status and the Python exception.
enum class ErrorKind {
  InvalidModel,  // a bad model or artifact
  InvalidInput,  // bad tensors, options or paths
  Unsupported,   // valid, but Tilery or this machine cannot do it
  Internal,      // a bug in Tilery
};

class Error : public std::runtime_error {
 public:
  // Messages quote users' names, so control characters (other than line breaks) and bad UTF-8 are escaped.
  // An internal error that is given no backtrace takes that of its thread.
  Error(ErrorKind kind, std::string_view message, std::string_view backtrace = {});

  ErrorKind kind() const { return kind_; }
  // Of a bug, or of the process that crashed. It may be empty.
  std::string_view backtrace() const { return backtrace_.what(); }

  // The same error, led by where it happened: "node 'conv1': ...".
  Error within(std::string_view place) const {
    return {kind_, fmt::format("{}: {}", place, what()), backtrace()};
  }

 private:
  ErrorKind kind_;
  std::runtime_error backtrace_;  // a string that copies without throwing
};

// Each of these makes an error to throw: `throw invalid_model("no input named '{}'", name)`.

template <class... Args>
[[nodiscard]] Error invalid_model(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::InvalidModel, fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
[[nodiscard]] Error invalid_input(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::InvalidInput, fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
[[nodiscard]] Error unsupported(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::Unsupported, fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
[[nodiscard]] Error internal_error(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::Internal, fmt::format(format, std::forward<Args>(args)...)};
}

}  // namespace tilery

// Guards one of Tilery's own invariants. It stays on in release builds.
#define TILERY_ASSERT(condition) \
  ((condition) ? void()          \
               : throw ::tilery::internal_error("{}:{}: {} is false", __FILE_NAME__, __LINE__, #condition))
