#include "io/interrupts.h"

#include <atomic>

namespace infer {
namespace {

std::atomic<int> deferred_signal = 0;

}  // namespace

DeferredInterrupts::DeferredInterrupts() {
  struct sigaction defer {};
  defer.sa_handler = [](int number) { deferred_signal = number; };
  defer.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &earlier_[i]);
    // Under nohup, a hangup is to change nothing.
    if (earlier_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &defer, nullptr);
  }
}

DeferredInterrupts::~DeferredInterrupts() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_[i], nullptr);
  if (const int number = deferred_signal.exchange(0)) raise(number);
}

bool DeferredInterrupts::any_came() { return deferred_signal != 0; }

}  // namespace infer
