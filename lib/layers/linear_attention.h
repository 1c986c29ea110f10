#pragma once

#include "graph/layer.h"

namespace infer {

/// Attention as a recurrence. Each head keeps a matrix [Dk, Dv]; a token decays it, adds the outer product of its key
/// and value, and reads it with its query. q, k, v and the result are [B, T, H * D].
struct LinearAttention {
  static constexpr std::string_view kType = "LinearAttention";
  static constexpr Traits kTraits = {.required_inputs = 3};
  /// All after the values are optional.
  enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastState,  ///< [B, Hv, Dk, Dv]
    kDecay,      ///< Logarithms, [B, T, Hv] or [B, T, Hv * Dk].
    kRate,       ///< [B, T, Hv or 1]. With it, a token adds this share of what the state gets wrong about its value.
  };
  enum Output : uint8_t { kY, kPresentState, kStates };

  int64_t query_heads = 1;
  int64_t key_heads = 1;
  int64_t value_heads = 1;
  float scale = 0;  ///< 0 for 1 / sqrt(Dk).

  double scale_for(int64_t depth) const;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  double operations(const Inference& node) const;
  void describe(Params& params) const;
};

}  // namespace infer
