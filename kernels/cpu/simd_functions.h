#pragma once

// The elementary functions that simd_math.h lacks, good to a few units in the last place. NaN stays NaN.

#include <cmath>
#include <limits>

#include "kernels/cpu/simd_math.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
inline namespace HWY_NAMESPACE {

HWY_INLINE Ints bits_of(Floats x) { return hn::BitCast(IntTag(), x); }
HWY_INLINE Floats with_bits(Ints bits) { return hn::BitCast(FloatTag(), bits); }
HWY_INLINE Floats infinities() { return splat(std::numeric_limits<float>::infinity()); }

/// A NaN in either operand wins.
HWY_INLINE Floats larger(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Floats smaller(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

/// exp, down to the smallest subnormal result.
HWY_INLINE Floats full_exp(Floats x) {
  const auto tiny = x < splat(-80.0F);
  return exp(x + hn::IfThenElseZero(tiny, splat(32.0F))) * hn::IfThenElse(tiny, splat(1.26641655e-14F), splat(1.0F));
}

HWY_INLINE Floats expm1(Floats x) {
  const Floats series =
      x * polynomial<Fma::kFused>(x, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F);
  return hn::IfThenElse(hn::Abs(x) < splat(0.35F), series, exp(x) - splat(1.0F));
}

/// log(1 + x) for x from -0.5 to 1, by the series of 2 atanh(x / (2 + x)).
HWY_INLINE Floats log1p_near_zero(Floats x) {
  const Floats s = x / (x + splat(2.0F));
  return s * polynomial<Fma::kFused>(s * s, 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F);
}

HWY_INLINE Floats log(Floats x) {
  const auto subnormal = x < splat(std::numeric_limits<float>::min());
  const Ints bits = bits_of(hn::IfThenElse(subnormal, x * splat(0x1p24F), x));
  // The power of two that leaves a factor between sqrt(1/2) and sqrt(2).
  const Ints exponent = hn::ShiftRight<23>(bits - bits_of(splat(0.70710678F)));
  const Floats factor = with_bits(bits - hn::ShiftLeft<23>(exponent));
  const Floats power = to_floats(exponent) - hn::IfThenElseZero(subnormal, splat(24.0F));
  const Floats finite = hn::MulAdd(power, splat(0.693147181F), log1p_near_zero(factor - splat(1.0F)));
  // The square root is NaN, 0 or infinity for just those arguments that have no finite logarithm.
  const Floats special = hn::IfThenElse(x == splat(0.0F), hn::Neg(infinities()), hn::Sqrt(x));
  return hn::IfThenElse(hn::And(x > splat(0.0F), x < infinities()), finite, special);
}

HWY_INLINE Floats softplus(Floats x) { return at_least(x, splat(0.0F)) + log1p_near_zero(exp(hn::Neg(hn::Abs(x)))); }

HWY_INLINE Floats erf(Floats x) {
  // Near zero the tail's absolute error would be a large relative one.
  constexpr float kSlope = 1.12837917F;
  const Floats square = x * x;
  const Floats series =
      x * polynomial<Fma::kFused>(square, -kSlope / 1320, kSlope / 216, -kSlope / 42, kSlope / 10, -kSlope / 3, kSlope);
  const Floats far = hn::MulAdd(normal_tail(x * splat(1.41421356F)), splat(-2.0F), splat(1.0F));
  return hn::IfThenElse(square < splat(0.25F), series, hn::CopySign(far, x));
}

/// sin(x + kQuarters * pi / 2)
template <int kQuarters>
HWY_INLINE Floats shifted_sin(Floats x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const Floats shifted = hn::MulAdd(x, splat(0.636619772F), splat(kRounder));
  const Floats n = shifted - splat(kRounder);
  // pi / 2 in parts of 8 bits, whose products with n are exact while n has 16.
  Floats r = x;
  for (const float part : {0x1.92p0F, 0x1.FAp-12F, 0x1.54p-20F, 9.9209358e-10F}) r = hn::NegMulAdd(n, splat(part), r);
  const Floats square = r * r;
  const Floats sine = r * polynomial<Fma::kFused>(square, 1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6, 1.0F);
  const Floats cosine =
      polynomial<Fma::kFused>(square, -1.0F / 3628800, 1.0F / 40320, -1.0F / 720, 1.0F / 24, -0.5F, 1.0F);
  const Ints quadrant = bits_of(shifted) + splat(kQuarters);
  const auto odd = hn::RebindMask(FloatTag(), hn::TestBit(quadrant, splat(1)));
  const Floats result = hn::Xor(hn::IfThenElse(odd, cosine, sine), with_bits(hn::ShiftLeft<30>(quadrant & splat(2))));
  constexpr float kLargest = 1e5F;
  if (HWY_LIKELY(hn::AllFalse(FloatTag(), hn::Abs(x) > splat(kLargest)))) return result;
  std::array<float, kLanes> lanes;
  store(x, lanes.data());
  for (float& lane : lanes) lane = kQuarters == 0 ? std::sin(lane) : std::cos(lane);
  return hn::IfThenElse(hn::Abs(x) > splat(kLargest), load(lanes.data()), result);
}

}  // namespace HWY_NAMESPACE
}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
