#pragma once

#include <cstdint>

#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// The softmax, or its logarithm, of each of `rows` contiguous rows. x may be y.
template <Isa>
struct SoftmaxRowsKernel {
  static void run(bool log, const float* x, float* y, int64_t rows, int64_t length);
};

/// The same down each of `columns` neighbouring columns, whose elements lie `stride` apart.
template <Isa>
struct SoftmaxColumnsKernel {
  static void run(bool log, const float* x, float* y, int64_t columns, int64_t length, int64_t stride);
};

}  // namespace infer::cpu
