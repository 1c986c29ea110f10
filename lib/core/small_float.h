#pragma once

#include <cstdint>

#include "infer/dtype.h"

// The bit patterns of the float types narrower than float32.
namespace infer {

/// What becomes of a number too large for a float8 type. float16 and bfloat16 always overflow to infinity, and
/// float6 and float4, which have neither infinity nor NaN, always saturate.
enum class Overflow : uint8_t { kSaturate, kToNonFinite };

float decode_small_float(DType dtype, uint32_t pattern);

/// Rounds to nearest, ties to even. float8_e8m0fnu, which holds powers of two, rounds up.
uint32_t encode_small_float(DType dtype, double value, Overflow overflow = Overflow::kSaturate);

}  // namespace infer
