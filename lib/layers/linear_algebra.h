#pragma once

#include "graph/layer.h"

namespace infer {

/// The determinant of each matrix of [..., M, M].
struct Det {
  static constexpr std::string_view kType = "Det";

  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static double operations(const Inference& node);
};

/// Multiplies each row of x [M, K] by the S matrices out of weights [G, K, N] that indices [M, S] choose for it.
struct GroupedMatMul {
  static constexpr std::string_view kType = "GroupedMatMul";
  static constexpr Traits kTraits = {.required_inputs = 3};
  /// The bias, [G, N], is optional.
  enum Input : uint8_t { kX, kWeights, kIndices, kBias };

  bool trans_b = false;  ///< The weights are [G, N, K].

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const { params.add("transB", trans_b); }
};

}  // namespace infer
