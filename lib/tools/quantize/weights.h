#pragma once

#include <span>
#include <vector>

#include "infer/tensor.h"

// Arithmetic on float32 weights. `axis` is that of the output channels.
namespace infer::quantizer {

bool all_finite(const Tensor& weights);

/// Each channel times its factor.
Tensor scale_channels(const Tensor& weights, int axis, std::span<const double> factors);

inline constexpr int kFullRange = 127;
/// Two products of such a level and a uint8 fit the 16 bits in which x86 without VNNI adds them.
inline constexpr int kReducedRange = 64;

struct Int8Weights {
  Tensor levels;
  std::vector<float> scales;
};
/// From -`range` to `range`, with a scale for each channel that is never zero, nor below its entry in `least_scales`.
Int8Weights to_int8(const Tensor& weights, int axis, int range, std::span<const float> least_scales = {});

/// What rounding the weights adds to each output channel on average, given the mean of each input channel.
std::vector<double> mean_error(const Tensor& weights, const Int8Weights& rounded, int axis, int64_t groups,
                               std::span<const float> input_means);

/// Of a matrix [K, N], in blocks along K.
struct Int4Weights {
  Tensor levels;  ///< uint4 [K, N]
  Tensor scales;  ///< [blocks, N]
  Tensor zero_points;
};
/// K is a multiple of `block_size`.
Int4Weights to_int4(const Tensor& matrix, int64_t block_size);

}  // namespace infer::quantizer
