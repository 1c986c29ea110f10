#pragma once

#include <cstdint>
#include <limits>

#include "core/activation.h"
#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// Where a kernel's results go, as rows of channels, and what happens to them on the way:
/// y = activation(result + bias + residual). Pitches are in elements.
struct FloatResults {
  float* y = nullptr;
  int64_t pitch = 0;
  const float* bias = nullptr;  ///< Optional, as is the residual.
  const float* residual = nullptr;
  int64_t residual_pitch = 0;
  Activation activation;

  FloatResults from(int64_t row, int64_t channel) const {
    return {y + row * pitch + channel,
            pitch,
            bias != nullptr ? bias + channel : nullptr,
            residual != nullptr ? residual + row * residual_pitch + channel : nullptr,
            residual_pitch,
            activation};
  }
};

/// Relu and Clip, which kernels apply in registers. They leave other activations to ActivateRowsKernel.
struct Clamp {
  explicit Clamp(const Activation& activation) {
    if (activation.kind == Activation::Kind::kRelu) low = 0;
    if (activation.kind == Activation::Kind::kClip) {
      low = activation.alpha;
      high = activation.beta;
    }
    applies = activation.kind == Activation::Kind::kRelu || activation.kind == Activation::Kind::kClip;
    leaves_activation = !applies && !activation.is_none();
  }

  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool applies;
  bool leaves_activation;
};

/// Applies the activation alone to results that are stored and still in the first cache.
template <Isa>
struct ActivateRowsKernel {
  static void run(const FloatResults& results, int64_t rows, int64_t channels);
};

}  // namespace infer::cpu
