#pragma once

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
inline namespace HWY_NAMESPACE {

using Square = std::array<Floats, kLanes>;

/// Each round separates even lanes from odd ones, which rotates the bits of an element's index by one.
HWY_INLINE void transpose(Square& rows) {
  constexpr int kRounds = kLanes == 16 ? 4 : kLanes == 8 ? 3 : 2;
  unroll<kRounds>([&](auto /*round*/) INFER_INLINE {
    const Square old = rows;
    unroll<kLanes / 2>([&](auto pair) INFER_INLINE {
      rows[pair] = hn::ConcatEven(FloatTag(), old[2 * pair + 1], old[2 * pair]);
      rows[kLanes / 2 + pair] = hn::ConcatOdd(FloatTag(), old[2 * pair + 1], old[2 * pair]);
    });
  });
}

/// The first `count` 32-bit words at an address of any alignment, the other lanes zero.
HWY_INLINE Floats load_words(const std::byte* from, int64_t count) {
  return hn::BitCast(
      FloatTag(), load_first(hn::Repartition<uint8_t, FloatTag>(), reinterpret_cast<const uint8_t*>(from), 4 * count));
}

/// The transpose of up to kLanes rows of up to kLanes words, padded with zeros. `pitch` is in bytes.
HWY_INLINE Square load_transposed(const std::byte* from, int64_t pitch, int64_t rows, int64_t columns) {
  Square square;
  if (rows >= kLanes && columns >= kLanes) {
    unroll<kLanes>([&](auto row) INFER_INLINE { square[row] = load_words(from + row * pitch, kLanes); });
  } else {
    for (int64_t row = 0; row < kLanes; ++row) {
      square[row] = row < rows ? load_words(from + row * pitch, columns) : splat(0.0F);
    }
  }
  transpose(square);
  return square;
}

}  // namespace HWY_NAMESPACE
}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
