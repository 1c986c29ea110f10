#pragma once

#include "graph/layer.h"

namespace infer {

/// Turns pairs of each head's first R channels by angles that depend on the token's position. x is [B, H, S, D] or
/// [B, S, H * D].
struct RotaryEmbedding {
  static constexpr std::string_view kType = "RotaryEmbedding";
  static constexpr Traits kTraits = {.required_inputs = 3};
  /// Without positions, cos and sin broadcast to [B, S, R / 2]. With them they are tables [M, R / 2]. Positions are
  /// int64: [B or 1, S], or only the first of each sequence, as [B or 1] or [B or 1, 1].
  enum Input : uint8_t { kX, kCos, kSin, kPositions };

  int64_t heads = 0;         ///< Only read for rank 3. If 0, every channel is turned: D is R.
  int64_t rotated = 0;       ///< R, or 0 to leave it to the tables.
  bool interleaved = false;  ///< Pairs are neighbours, rather than R / 2 apart.

  /// x as [B, H, S, D].
  Shape heads_shape(Dims x, Dims table) const;
  /// The position of a token, checked against a table of `rows` rows.
  static int64_t position(const int64_t* positions, Dims positions_shape, int64_t batch, int64_t place, int64_t rows);

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const;
};

}  // namespace infer
