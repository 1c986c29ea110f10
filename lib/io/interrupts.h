#pragma once

#include <array>
#include <csignal>

namespace infer {

/// While one lives, SIGINT, SIGTERM and SIGHUP are only noted. The last of them takes effect when it goes.
class DeferredInterrupts {
 public:
  DeferredInterrupts();
  ~DeferredInterrupts();
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;

  static bool any_came();

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};

  std::array<struct sigaction, kSignals.size()> earlier_{};
};

}  // namespace infer
