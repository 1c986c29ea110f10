#pragma once

#include <cstdint>

#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// Bilinear sampling of channels-last images.
struct GridSampling {
  struct Axis {
    int64_t size = 0;
    int64_t stride = 0;
    /// A grid's coordinate g lies at g * scale + (size - 1) / 2 pixels.
    double scale = 0;
  };

  Axis rows;
  Axis columns;
  int64_t channels = 0;
  int64_t x_sample_stride = 0;
  int64_t y_pitch = 0;
  int64_t points = 0;  ///< Of each sample.
  /// What lies outside the image, as a pixel; null to repeat the border.
  const float* padding = nullptr;
};

/// Computes the points from `begin` up to `end`, counted through all samples. The grid holds pairs (column, row).
template <Isa>
struct GridSampleKernel {
  static void run(const GridSampling& sampling, const float* x, const float* grid, float* y, int64_t begin,
                  int64_t end);
};

}  // namespace infer::cpu
