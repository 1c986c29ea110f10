#pragma once

#include <optional>

#include "graph/layer.h"

namespace infer {

/// Minus the log-probability of each target's class, times that class's weight.
struct NegativeLogLikelihoodLoss {
  static constexpr std::string_view kType = "NegativeLogLikelihoodLoss";
  static constexpr Traits kTraits = {.required_inputs = 2};
  /// [N, C, ...], [N, ...] and, optionally, [C].
  enum Input : uint8_t { kLogProbabilities, kTargets, kWeights };
  /// The mean divides by the sum of the weights.
  enum class Reduction : uint8_t { kMean, kSum, kNone };

  Reduction reduction = Reduction::kMean;
  std::optional<int64_t> ignore_index;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node) { return 2.0 * element_count(node.shape(kTargets)); }
  void describe(Params& params) const;
};

}  // namespace infer
