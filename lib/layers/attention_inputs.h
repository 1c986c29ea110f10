#pragma once

#include "graph/layer.h"

// Layers that bring com.microsoft's conventions for masks and caches into the form that Attention takes.
namespace infer {

/// An additive mask [B, 1, 1 or S, T] of the keys' type, from an int32 description of the padding:
///
///   [B], [3 B + 2]      the number of keys in each sequence, then offsets that are not needed
///   [2 B]               the end of each sequence, then the start of each
///   [B, T], [B, S, T]   zero for padding; a single column hides nothing
///   [B, 1, M, M]        likewise, for every pair of places up to M
struct PaddingMask {
  static constexpr std::string_view kType = "PaddingMask";
  static constexpr Traits kTraits = {.required_inputs = 2};
  /// Of the keys, [B, S, C] or [B, H, S, D], and the optional past ones only the shapes matter.
  enum Input : uint8_t { kPadding, kKey, kPastKey };

  float hidden = -10000;

  /// Writes the mask, whose shape is `shape`.
  void fill(const int32_t* padding, Dims padding_shape, float* mask, Dims shape) const;

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& /*node*/) { return 0; }
  void describe(Params& params) const;
};

/// Writes new keys or values [B, H, S, D] into a cache [B, H, T, D], in which each sequence has a length of its own.
/// The cache keeps what comes before them, and has zeros after them.
struct AppendToCache {
  static constexpr std::string_view kType = "AppendToCache";
  enum Input : uint8_t {
    kNew,
    kPast,       ///< Optional.
    kPositions,  ///< int64 [B]: where each sequence's new entries go.
    kLength,     ///< One integer. The cache grows to this length if it is shorter.
  };
  static constexpr Traits kTraits = {.shape_inputs = {kLength}};

  /// Refuses a position that leaves a gap after the past, or too little room for `count` entries.
  static void check_position(int64_t position, int64_t count, int64_t past_length, int64_t length);

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static double operations(const Inference& /*node*/) { return 0; }
};

}  // namespace infer
