#pragma once

#include <chrono>
#include <optional>

#include "infer/session.h"
#include "tools/request.h"

namespace infer {

class Stopwatch {
 public:
  double milliseconds() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Runs requests in one session, which is only compiled anew for a request that overrides other initializers.
class Runner {
 public:
  Runner(Model model, SessionOptions options) : model_(std::move(model)), options_(std::move(options)) {}

  const Session& session_for(const Request& request);
  /// That of the latest request; there must have been one.
  const Session& session() const { return *session_; }

  /// If a run on guessed sizes fails, the error names the flags that set them.
  std::vector<Value> run(const Request& request);

 private:
  Model model_;
  SessionOptions options_;
  std::optional<Session> session_;
};

}  // namespace infer
