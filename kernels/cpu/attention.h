#pragma once

#include <cstdint>

#include "core/shape.h"
#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// A matrix with any strides, counted in elements.
struct StridedMatrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

/// One head of attention: y = softmax(scale * q k' + mask) v.
struct AttentionHead {
  /// A window that hides nothing, yet can be added to a position.
  static constexpr int64_t kWholeSequence = int64_t{1} << 48;
  /// Queries and keys are taken in blocks of at most these many, whose scores stay in the first-level cache.
  static constexpr int64_t kQueryBlock = 64;
  static constexpr int64_t kKeyBlock = 96;

  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t width = 0;
  StridedMatrix q;      ///< [queries, depth]
  StridedMatrix k;      ///< [keys, depth]
  StridedMatrix v;      ///< [keys, width]
  StridedMatrix mask;   ///< [queries, keys], optional.
  StridedMatrix sinks;  ///< [queries, 1], optional: a score that has no value.
  float* y = nullptr;
  int64_t y_pitch = 0;

  float scale = 1;
  float softcap = 0;
  /// Query i has the place `position + i * position_step` among the keys, and sees this many on either side of it.
  int64_t position = 0;
  int64_t position_step = 1;  ///< 1, or 0 for the heads of one token.
  int64_t before = kWholeSequence;
  int64_t after = kWholeSequence;

  /// Which rows give zeros where the formula gives NaN.
  enum class Guard : uint8_t { kNone, kFullyMasked, kAnyNan } guard = Guard::kNone;

  /// The floats that one thread needs.
  int64_t scratch_size() const {
    return (kQueryBlock + keys) * (round_up(depth, 16) + round_up(width, 16)) + kQueryBlock * kKeyBlock;
  }
};

/// Computes every `parts`-th block of queries, from block `part` on, on the calling thread. `scratch` is aligned.
template <Isa>
struct AttentionKernel {
  static void run(const AttentionHead& head, int64_t part, int64_t parts, float* scratch);
};

}  // namespace infer::cpu
