#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backends/cpu/line_step.h"

namespace infer::cpu {

/// Steps that each read only the one before, run together a few lines at a time. Each thread slides down its own part
/// of the images, so the results between the steps never exist whole and never leave its cache. Only the lines where
/// two parts meet are computed twice.
class BandChain {
 public:
  using Steps = std::vector<std::shared_ptr<const LineStep>>;
  static constexpr size_t kMostSteps = 12;

  /// `cache_bytes` are one core's.
  BandChain(Steps steps, int threads, int64_t cache_bytes);

  size_t size() const { return steps_.size(); }
  /// Whether a band fits the cache beside the weights, and little is computed twice.
  bool pays() const;
  /// What the buffer of a step's result, other than the last, must hold instead of the whole.
  int64_t room_bytes(size_t step) const { return threads_ * room_stride(step); }

  /// Unless `seconds` is empty, adds to it the time that one thread spent in each step.
  void run(const Memory& memory, std::span<double> seconds = {}) const;

 private:
  class Slider;

  /// The lines of a step's result that so many of the last step's depend on.
  int64_t reach(size_t step, int64_t last_lines) const;
  int64_t bytes_between(int64_t last_lines) const;
  int64_t weight_bytes() const;
  int64_t room_stride(size_t step) const;
  int64_t height() const { return steps_.back()->window.output; }
  int64_t all_lines() const { return steps_.back()->images * height(); }

  Steps steps_;
  int threads_;
  int64_t cache_bytes_;
  int64_t parts_;
  int64_t band_lines_ = 1;
};

}  // namespace infer::cpu
