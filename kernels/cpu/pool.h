#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// The part of a window that lies inside the input, along one axis.
struct PoolSpan {
  int64_t offset = 0;  ///< Of its first tap, in elements.
  int64_t taps = 1;
  float share = 1;  ///< This axis's factor of an average.
};

struct PoolAxis {
  std::vector<PoolSpan> spans = {PoolSpan{}};  ///< One for each output position.
  int64_t tap_stride = 0;
};

/// A pooling of channels-last pixels.
struct PoolGeometry {
  std::array<PoolAxis, 3> axes;
  int64_t channels = 0;
  int64_t x_sample_stride = 0;
  int64_t y_pitch = 0;
};

enum class PoolKind : uint8_t { kAverage, kMax, kMaxInt8, kMaxUint8 };

/// Computes the output pixels from `begin` up to `end`, counted through all samples. The maximum skips NaN.
template <Isa>
struct PoolKernel {
  static void run(PoolKind kind, const PoolGeometry& geometry, const void* x, void* y, int64_t begin, int64_t end);
};

/// The average or the maximum of each of `count` contiguous planes of floats.
template <Isa>
struct PoolPlanesKernel {
  static void run(PoolKind kind, const float* x, float* y, int64_t count, int64_t plane);
};

}  // namespace infer::cpu
