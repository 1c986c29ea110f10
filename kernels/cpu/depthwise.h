#pragma once

#include "kernels/cpu/float_results.h"
#include "kernels/cpu/image.h"
#include "kernels/cpu/integer_results.h"

// Convolutions over one or two axes with one filter for each channel. Weights are floats, as [tap][channel].
namespace infer::cpu {

/// From one tap's weights to the next: whole vectors of any width.
constexpr int64_t depthwise_pitch(int64_t channels) { return (channels + 15) / 16 * 16; }

template <Isa>
struct DepthwiseKernel {
  static void run(const Images& images, const float* x, const float* weights, const FloatResults& results);
};

/// Sums of this many products of 9-bit integers are exact in float32.
inline constexpr int64_t kMaxIntegerDepthwiseTaps = 256;

/// The weights are steps from their zero points.
template <Isa>
struct IntegerDepthwiseKernel {
  static void run(const Images& images, const Quantization& levels, const uint8_t* x, const float* weights,
                  const IntegerResults& results);
};

}  // namespace infer::cpu
