#pragma once

#include <functional>

#include "backends/cpu/memory.h"
#include "core/axis_window.h"

namespace infer::cpu {

/// Gives a step its packed weights. Call it once, outside any parallel_for.
using Weights = std::function<const std::byte*(const Memory&)>;

/// Consecutive lines of a step's output and the input lines under them, as images of their own.
struct Band {
  int64_t images;
  AxisWindow window;  ///< From the lines at x to those at y.
  /// Where x and y start among all the lines of the batch.
  int64_t first_input;
  int64_t first_output;
  const std::byte* x;
  std::byte* y;
  const std::byte* weights;
};

/// A step on channels-last images that can make any band of its output, so that it may join a BandChain.
struct LineStep {
  struct Lines {
    View view;
    int64_t bytes;  ///< From one line to the next.
  };

  Lines x;
  Lines y;
  int64_t images;
  AxisWindow window;  ///< Over the lines of one image.
  std::function<void(const Memory&, const Band&)> run;
  Weights weights;  ///< Optional.
  int64_t weight_bytes = 0;

  void run_whole(const Memory& memory) const {
    run(memory, {images, window, 0, 0, memory.at<std::byte>(x.view), memory.at<std::byte>(y.view),
                 weights ? weights(memory) : nullptr});
  }
};

}  // namespace infer::cpu
