#include "core/small_float.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/fail.h"

namespace infer {
namespace {

constexpr uint32_t kAbsent = ~uint32_t{0};
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Patterns are given without their sign bit, but for the "fnuz" types, whose NaN takes the place of -0.
struct Format {
  int mantissa_bits;
  int bias;
  uint32_t sign;
  uint32_t largest;
  uint32_t infinity;
  uint32_t nan;

  bool has_negative_zero() const { return nan != sign; }
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return {10, 15, 0x8000, 0x7BFF, 0x7C00, 0x7E00};
    case DType::kBfloat16: return {7, 127, 0x8000, 0x7F7F, 0x7F80, 0x7FC0};
    case DType::kFloat8E4M3Fn: return {3, 7, 0x80, 0x7E, kAbsent, 0x7F};
    case DType::kFloat8E4M3Fnuz: return {3, 8, 0x80, 0x7F, kAbsent, 0x80};
    case DType::kFloat8E5M2: return {2, 15, 0x80, 0x7B, 0x7C, 0x7E};
    case DType::kFloat8E5M2Fnuz: return {2, 16, 0x80, 0x7F, kAbsent, 0x80};
    case DType::kFloat6E2M3: return {3, 1, 0x20, 0x1F, kAbsent, kAbsent};
    case DType::kFloat6E3M2: return {2, 3, 0x20, 0x1F, kAbsent, kAbsent};
    case DType::kFloat4E2M1: return {1, 1, 0x8, 0x7, kAbsent, kAbsent};
    default: fail(ErrorKind::kFailure, "{} is not a small float type", dtype);
  }
}

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52); }

uint32_t encode_power_of_two(double value, Overflow overflow) {
  constexpr uint32_t kNanPattern = 0xFF;
  if (std::isnan(value)) return kNanPattern;
  const double magnitude = std::fabs(value);
  const bool saturate = overflow == Overflow::kSaturate;
  if (magnitude > 0x1p127) return saturate ? kNanPattern - 1 : kNanPattern;
  if (magnitude < 0x1p-127) return saturate ? 0 : kNanPattern;
  const int exponent = std::ilogb(magnitude);
  return exponent + 127 + (magnitude > power_of_two(exponent) ? 1 : 0);
}

}  // namespace

float decode_small_float(DType dtype, uint32_t pattern) {
  if (dtype == DType::kFloat8E8M0) {
    return pattern == 0xFF ? kNan : static_cast<float>(power_of_two(static_cast<int>(pattern) - 127));
  }
  const Format format = format_of(dtype);
  const uint32_t magnitude = pattern & (format.sign - 1);
  const float sign = (pattern & format.sign) != 0 ? -1.0F : 1.0F;
  if (magnitude == format.infinity) return sign * std::numeric_limits<float>::infinity();
  if (pattern == format.nan || magnitude > format.largest) return std::copysign(kNan, sign);
  const int exponent = std::max(static_cast<int>(magnitude >> format.mantissa_bits), 1);
  const uint32_t significand = magnitude - ((exponent - 1) << format.mantissa_bits);
  return sign * static_cast<float>(significand * power_of_two(exponent - format.bias - format.mantissa_bits));
}

uint32_t encode_small_float(DType dtype, double value, Overflow overflow) {
  if (dtype == DType::kFloat8E8M0) return encode_power_of_two(value, overflow);
  const Format format = format_of(dtype);
  const uint32_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan == kAbsent ? sign ^ format.sign : sign | format.nan;

  // Counting in steps of the value's own binade lets a rounded-up significand carry into the exponent.
  const double magnitude = std::min(std::fabs(value), 0x1p200);
  const int exponent = std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, 1 - format.bias);
  const double steps = std::nearbyint(magnitude * power_of_two(format.mantissa_bits - exponent));
  const uint32_t pattern = ((exponent + format.bias - 1) << format.mantissa_bits) + static_cast<uint32_t>(steps);
  if (pattern == 0 && !format.has_negative_zero()) return 0;
  if (pattern <= format.largest) return sign | pattern;
  if (format.nan == kAbsent || (overflow == Overflow::kSaturate && bits(dtype) == 8)) return sign | format.largest;
  return sign | (format.infinity != kAbsent ? format.infinity : format.nan);
}

}  // namespace infer
