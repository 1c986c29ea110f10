#pragma once

#include "graph/layer.h"

namespace infer {

/// softmax(scale * q k + mask) v, as exporters spell it out: q [..., S, D], k already transposed [..., D, T], v
/// [..., T, Dv], and an optional additive mask that broadcasts to [..., S, T]. The leading axes broadcast.
struct ScaledDotProduct {
  static constexpr std::string_view kType = "ScaledDotProduct";
  enum Input : uint8_t { kQuery, kKey, kValue, kMask };

  float scale = 1;
  /// A row whose softmax is NaN, as a fully masked one is, gets weights of zero instead.
  bool nan_to_zero = false;

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const;
};

}  // namespace infer
