#pragma once

#include "graph/layer.h"

namespace infer {

/// exp(x) / sum(exp(x)) along one axis, or its logarithm.
struct Softmax {
  static constexpr std::string_view kType = "Softmax";

  int64_t axis = -1;
  bool log = false;
  bool flatten = false;  ///< The meaning before opset 13: all axes from `axis` on count as one.

  /// A row-major tensor as (outer, length, inner), where the sum runs over length.
  AxisSplit split(Dims shape) const;

  std::string_view name() const { return log ? "LogSoftmax" : "Softmax"; }
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const;
};

}  // namespace infer
