#pragma once

#include <cstdint>

#include "core/activation.h"
#include "kernels/cpu/isa.h"

// y = activation(x * scale + shift), on the calling thread, with the same bits on every instruction set. x may be y.
namespace infer::cpu {

/// With one scale and one shift for each column.
template <Isa>
struct ScaleColumnsKernel {
  static void run(const Activation& activation, const float* scale, const float* shift, const float* x, int64_t x_pitch,
                  float* y, int64_t y_pitch, int64_t rows, int64_t columns);
};

/// With one scale and one shift for all.
template <Isa>
struct ScaleRunKernel {
  static void run(const Activation& activation, float scale, float shift, const float* x, float* y, int64_t size);
};

}  // namespace infer::cpu
