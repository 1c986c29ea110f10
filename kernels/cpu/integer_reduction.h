#pragma once

#include <array>

#include "core/quantization.h"
#include "kernels/cpu/isa.h"

// Sums over 8-bit levels, on the calling thread.
namespace infer::cpu {

/// The part of a pool's window that lies inside a channels-last input. It has fewer than 2^23 taps.
struct LevelWindow {
  const uint8_t* x;
  std::array<int64_t, 3> taps;
  std::array<int64_t, 3> strides;
  int64_t channels;
};

/// For each channel, output.from_steps(float(the sum of level - input zero point) * factor).
template <Isa>
struct AverageLevelsKernel {
  static void run(const Quantization& input, const Quantization& output, float factor, const LevelWindow& window,
                  uint8_t* y);
};

/// A row of levels that index tables by their distance from the greatest.
struct SoftmaxRow {
  DType dtype;
  const uint8_t* x;
  int64_t size;
  int32_t greatest = 0;  ///< Counted from the lowest level.
};

/// Finds the row's greatest level, and returns the sum of the entries, which are not negative.
template <Isa>
struct SumExponentialsKernel {
  static int64_t run(const int32_t* table, SoftmaxRow& row);
};

/// Gives output.from_steps(entry * factor + offset) to `levels`, or else dequantised to `reals`.
template <Isa>
struct ScaleEntriesKernel {
  static void run(const float* table, const SoftmaxRow& row, float factor, float offset, const Quantization& output,
                  uint8_t* levels, float* reals);
};

}  // namespace infer::cpu
