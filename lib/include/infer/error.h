#pragma once

#include <stdexcept>
#include <string>

namespace infer {

/// Each kind's number is the exit code that the command line gives it.
enum class ErrorKind {
  kUsage = 2,        ///< The caller asked for something that makes no sense, such as an unknown name.
  kInvalid = 3,      ///< A model or an input is unreadable, invalid or past a limit.
  kUnavailable = 4,  ///< Valid, but the operator, backend or device is not available.
  kFailure = 5,      ///< Anything else: out of memory, out of time, a device or write error.
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace infer
