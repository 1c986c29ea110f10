#pragma once

#include <cstdint>

#include "core/activation.h"
#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// y = activation(x), on the calling thread. x may be y.
template <Isa>
struct ActivateKernel {
  static void run(const Activation& activation, const float* x, float* y, int64_t size);
};

}  // namespace infer::cpu
