#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace infer {

/// Far above what models use, and low enough for per-axis state to live on the stack.
inline constexpr int kMaxRank = 32;

/// Holds the calling thread to a memory limit and a deadline while it lives. Zero leaves a limit as it was.
class ScopedLimits {
 public:
  ScopedLimits(uint64_t max_memory, double timeout_seconds);
  ~ScopedLimits();
  ScopedLimits(const ScopedLimits&) = delete;
  ScopedLimits& operator=(const ScopedLimits&) = delete;

  struct Limits {
    uint64_t max_memory = 0;
    double timeout_seconds = 0;
    std::chrono::steady_clock::time_point start;
  };

 private:
  Limits outer_;
};

/// Refuses `what` if it needs more bytes than the limit in force, or than the machine has.
void check_memory(uint64_t bytes, std::string_view what);

/// Throws once the deadline in force has passed. Cheap enough for every layer and every turn of a loop.
void check_deadline();

}  // namespace infer
