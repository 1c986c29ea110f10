#pragma once

#include "graph/layer.h"
#include "layers/window.h"

namespace infer {

/// Reduces each window of x [N, C, ...] to one number. The maximum skips NaN and padding; its optional second output
/// holds the winners' positions in the flattened input.
struct Pool {
  static constexpr std::string_view kType = "Pool";
  enum class Op : uint8_t { kMax, kAverage, kLp };

  Op op = Op::kMax;
  Window window;
  bool global = false;             ///< One window covers all spatial axes, and `window` is ignored.
  bool count_include_pad = false;  ///< Whether declared padding counts towards an average's divisor.
  int64_t p = 2;                   ///< Of the Lp norm.
  bool column_major_indices = false;

  /// One window for each spatial axis of the input.
  std::vector<AxisWindow> axes(Dims x_shape) const;
  /// One axis's factor in the divisor of the average at `position`.
  int64_t averaged_taps(const AxisWindow& axis, int64_t position) const;

  std::string_view name() const;
  void infer_types(Inference& node) const;
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  double operations(const Inference& node) const;
  void describe(Params& params) const;
};

}  // namespace infer
