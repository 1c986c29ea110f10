#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// For each output position, `taps` offsets into the input and their weights.
struct TapTable {
  int64_t taps = 1;
  std::vector<int32_t> offsets = {0};  ///< [taps, positions], in elements.
  std::vector<float> weights = {1};    ///< Likewise.

  int64_t positions() const { return static_cast<int64_t>(offsets.size()) / taps; }
};

/// A tensor as images of rows of pixels. All resized axes but the innermost make up the rows.
struct ResizeGeometry {
  TapTable rows;
  TapTable columns;
  int64_t channels = 1;  ///< Contiguous elements in a pixel.
  int element_size = 4;
  int64_t x_image_stride = 0;
  int64_t x_row_length = 0;  ///< From a row's first element to past its last.
  int64_t y_pitch = 1;
};

/// Copies the output rows from `begin` up to `end`, counted through all images. Each table has one tap.
template <Isa>
struct ResizeNearestKernel {
  static void run(const ResizeGeometry& geometry, const void* x, void* y, int64_t begin, int64_t end);
};

/// Interpolates them, in float32. `scratch` holds x_row_length floats.
template <Isa>
struct ResizeBlendKernel {
  static void run(const ResizeGeometry& geometry, const float* x, float* y, int64_t begin, int64_t end, float* scratch);
};

}  // namespace infer::cpu
