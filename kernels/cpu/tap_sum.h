#pragma once

#include <array>
#include <cstdint>

#include "core/activation.h"
#include "core/axis_window.h"
#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// The second half of a transposed convolution: each source pixel holds one contribution for each tap, and each
/// channels-last result is the sum of those that land on it.
struct TapSum {
  struct Axis {
    AxisWindow window;  ///< Of the convolution that is transposed: its input is the result.
    int64_t stride = 0;
    int64_t ring_mask = -1;  ///< Source position i lies at (i & ring_mask) * stride.
  };

  std::array<Axis, 3> axes;
  /// A source pixel is [groups, taps, filters]. With weights [taps, filters] it is [filters], and is multiplied here.
  int64_t groups = 1;
  int64_t filters = 0;
  int64_t y_pitch = 0;
  const float* weights = nullptr;
  const float* bias = nullptr;
  /// The epilogue, for each channel. Null if there is none.
  const float* scale = nullptr;
  const float* shift = nullptr;
  Activation activation;
};

/// Computes one sample's pixels from `begin` up to `end`.
template <Isa>
struct TapSumKernel {
  static void run(const TapSum& sum, const float* source, float* y, int64_t begin, int64_t end);
};

}  // namespace infer::cpu
