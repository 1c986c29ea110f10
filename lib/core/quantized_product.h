#pragma once

#include "core/quantization.h"

namespace infer {

/// The product of two quantised numbers; the sibling of QuantizedSum.
struct QuantizedProduct {
  Quantization a;
  Quantization b;
  Quantization output;
  int32_t low = -128;
  int32_t high = 255;

  float factor() const { return a.scale * b.scale / output.scale; }
  int32_t operator()(int32_t x, int32_t y) const {
    const float steps = static_cast<float>((x - a.zero_point) * (y - b.zero_point)) * factor();
    return std::min(std::max(output.from_steps(steps), low), high);
  }
};

}  // namespace infer
