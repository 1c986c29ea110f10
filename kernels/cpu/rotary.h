#pragma once

#include <cstdint>

#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// The heads of one token, each `depth` contiguous channels, of which the first 2 * `pairs` are turned.
struct RotaryHeads {
  int64_t heads;
  int64_t depth;
  int64_t pairs;
  bool interleaved;
  int64_t x_pitch;
  int64_t y_pitch;
};

template <Isa>
struct RotaryKernel {
  static void run(const RotaryHeads& token, const float* x, const float* cos, const float* sin, float* y);
};

}  // namespace infer::cpu
