#pragma once

#include <cstddef>
#include <cstdint>

#include "core/activation.h"
#include "core/quantization.h"
#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// Where an integer kernel's sums go, as rows of channels, and what they become on the way. layers/integer_product.h
/// defines the arithmetic. Pitches are in elements.
struct IntegerResults {
  std::byte* y = nullptr;
  int64_t pitch = 0;
  DType dtype = DType::kUint8;

  /// By channel, and readable for a vector past the last. A sum starts at its offset, and becomes
  /// float(sum) * scale + bias.
  const int32_t* offsets = nullptr;
  const float* scales = nullptr;
  const float* biases = nullptr;
  Activation activation;

  Quantization output;
  int32_t low = -128;
  int32_t high = 255;
  const uint8_t* table = nullptr;     ///< Optional, by raw byte.
  const QuantizedSum* sum = nullptr;  ///< Set if 8-bit results have a residual.
  const std::byte* residual = nullptr;
  int64_t residual_pitch = 0;
};

/// A block of sums, still in the first cache, and its place among the results.
struct SumBlock {
  const int32_t* sums;
  int64_t pitch;  ///< Whole vectors.
  int64_t rows;
  int64_t channels;
  int64_t first_row;
  int64_t first_channel;
};

template <Isa>
struct FinishSumsKernel {
  static void run(const IntegerResults& results, const SumBlock& block);
};

}  // namespace infer::cpu
