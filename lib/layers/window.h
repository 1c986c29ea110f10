#pragma once

#include <vector>

#include "core/axis_window.h"
#include "core/shape.h"
#include "graph/params.h"

namespace infer {

enum class AutoPad : uint8_t { kExplicit, kValid, kSameUpper, kSameLower };

/// The sliding window of a convolution or a pool, as the model states it. An empty list means the default.
struct Window {
  Shape kernel;  ///< A convolution may leave it to its weights.
  Shape strides;
  Shape dilations;
  Shape pads;  ///< All beginnings, then all ends.
  AutoPad auto_pad = AutoPad::kExplicit;
  bool ceil_mode = false;

  /// Works out each spatial axis, and refuses parameters that do not fit. Where an input or kernel size is unknown, so
  /// is the output's.
  std::vector<AxisWindow> over(Dims input_sizes, Dims kernel_sizes) const;
  void describe(Params& params) const;
};

}  // namespace infer
