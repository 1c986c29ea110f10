#pragma once

#include "kernels/cpu/float_results.h"
#include "kernels/cpu/image.h"

// Convolutions over one or two axes with one filter for each channel. Weights are floats, as [tap][channel].
namespace infer::cpu {

/// Outputs whose sums are in registers together: seven sums, seven weights and an input fit 16.
inline constexpr int kStrip = 7;

/// From one tap's weights to the next: whole vectors of any width.
constexpr int64_t depthwise_pitch(int64_t channels) { return (channels + 15) / 16 * 16; }

template <Isa>
struct DepthwiseKernel {
  static void run(const Images& images, const float* x, const float* weights, const FloatResults& results);
};

}  // namespace infer::cpu
