#pragma once

#include <cstdint>

#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// A layer normalization of contiguous rows, or an RMS one if it is not `centered`.
struct RowNormalization {
  int64_t length = 0;
  float epsilon = 0;
  bool centered = true;
  // Any of these may be null.
  const float* scale = nullptr;
  const float* bias = nullptr;
  float* means = nullptr;
  float* inverse_roots = nullptr;
};

/// Normalizes the rows from `begin` up to `end`. x may be y.
template <Isa>
struct NormalizeRowsKernel {
  static void run(const RowNormalization& normalization, const float* x, float* y, int64_t begin, int64_t end);
};

/// The mean of each of `rows` contiguous rows, and the sum of its squared deviations.
template <Isa>
struct RowMomentsKernel {
  static void run(const float* x, int64_t rows, int64_t length, float* means, float* deviations);
};

/// The same for each column.
template <Isa>
struct ColumnMomentsKernel {
  static void run(const float* x, int64_t pitch, int64_t rows, int64_t columns, float* means, float* deviations);
};

/// x * (bias + factor * the sum of `size` squares) ^ -exponent, where the squares begin `before` channels earlier.
struct LocalResponse {
  int64_t channels = 0;
  int64_t size = 1;
  int64_t before = 0;
  float bias = 1;
  float factor = 0;
  float exponent = 0.75F;
};

/// For dense channels-last pixels. `scratch` holds channels + size floats.
template <Isa>
struct LocalResponseKernel {
  static void run(const LocalResponse& response, const float* x, float* y, int64_t pixels, float* scratch);
};

}  // namespace infer::cpu
