#pragma once

// Elementary functions and activations on vectors, good to a few units in the last place. NaN stays NaN.

#include <limits>

#include "core/activation.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
inline namespace HWY_NAMESPACE {

/// Whether multiply-adds may be fused. Unfused, every instruction set gives the same bits.
enum class Fma : uint8_t { kFused, kUnfused };

template <Fma kFma = Fma::kFused>
HWY_INLINE Floats mul_add(Floats a, Floats b, Floats c) {
  return kFma == Fma::kFused ? hn::MulAdd(a, b, c) : a * b + c;
}

/// Horner's rule; the highest coefficient comes first.
template <Fma kFma, class... Rest>
HWY_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = splat(highest);
  ((sum = mul_add<kFma>(sum, x, splat(rest))), ...);
  return sum;
}

// x86 returns its second operand if either is NaN, and NEON's "number" forms the other one.
#if HWY_ARCH_X86
HWY_INLINE Floats at_least(Floats x, Floats low) { return hn::Max(low, x); }
HWY_INLINE Floats at_most(Floats x, Floats high) { return hn::Min(high, x); }
#else
HWY_INLINE Floats at_least(Floats x, Floats low) { return hn::IfThenElse(x < low, low, x); }
HWY_INLINE Floats at_most(Floats x, Floats high) { return hn::IfThenElse(x > high, high, x); }
#endif
HWY_INLINE Floats clip(Floats x, float low, float high) { return at_most(at_least(x, splat(low)), splat(high)); }

/// Results below 1e-37 are zero, which keeps slow subnormal numbers out of what follows.
template <Fma kFma = Fma::kFused>
HWY_INLINE Floats exp(Floats x) {
  constexpr float kLowest = -86;
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const Floats bounded = clip(x, kLowest, 89);
  const Floats shifted = mul_add<kFma>(bounded, splat(1.44269504F), splat(kRounder + 126));
  const Floats n = shifted - splat(kRounder + 126);
  // ln 2 in two parts, the first short enough for its product with n to be exact.
  const Floats r = mul_add<kFma>(n, splat(-1.42860677e-6F), mul_add<kFma>(n, splat(-0.693145752F), bounded));
  // 2 exp(r) times 2^(n - 1), since 2^n itself can overflow where the result does not.
  const Floats twice = polynomial<kFma>(r, 2 * 1.38368283e-3F, 2 * 8.37481581e-3F, 2 * 4.16682251e-2F,
                                        2 * 1.66664198e-1F, 2 * 4.99999921e-1F, 2.0F, 2.0F);
  const Floats power = hn::BitCast(FloatTag(), hn::ShiftLeft<23>(hn::BitCast(IntTag(), shifted)));
  return hn::IfThenZeroElse(x < splat(kLowest), twice * power);
}

inline constexpr float kLog2E = 1.44269504F;

/// 2^x for x up to 128, in two thirds of exp's operations. Zero from -126.5 down.
template <Fma kFma = Fma::kFused>
HWY_INLINE Floats exp2(Floats x) {
  constexpr float kRounder = 0x1.8p23F + 127;
  const Floats bounded = at_least(x, splat(-127.0F));
  const Floats shifted = bounded + splat(kRounder);
  const Floats fraction = bounded - (shifted - splat(kRounder));
  return polynomial<kFma>(fraction, 1.32647274e-3F, 9.67151297e-3F, 5.55073375e-2F, 0.240222421F, 0.693146978F, 1.0F) *
         hn::BitCast(FloatTag(), hn::ShiftLeft<23>(hn::BitCast(IntTag(), shifted)));
}

/// exp(x) for x up to 0, as a weight beside exp(0): its error is small against 1, not against itself.
HWY_INLINE Floats decay(Floats x) { return exp2(x * splat(kLog2E)); }

/// x / (1 + 2^power)
template <Fma kFma>
HWY_INLINE Floats damped(Floats x, Floats power) {
  return x / (splat(1.0F) + exp2<kFma>(at_most(power, splat(128.0F))));
}

template <Fma kFma = Fma::kFused>
HWY_INLINE Floats sigmoid(Floats x) {
  return damped<kFma>(splat(1.0F), x * splat(-kLog2E));
}

template <Fma kFma = Fma::kFused>
HWY_INLINE Floats tanh(Floats x) {
  // Near zero the exponential form cancels, and the Taylor series needs few terms.
  const Floats square = x * x;
  const Floats series = x * polynomial<kFma>(square, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F);
  const Floats rest = exp2<kFma>(splat(-2 * kLog2E) * hn::Abs(x));
  const Floats ratio = hn::CopySignToAbs((splat(1.0F) - rest) / (splat(1.0F) + rest), x);
  return hn::IfThenElse(square < splat(0.09F), series, ratio);
}

/// The probability that a standard normal variable exceeds |x|, to an absolute error of 1e-7.
template <Fma kFma = Fma::kFused>
HWY_INLINE Floats normal_tail(Floats x) {
  // Its logarithm is smooth enough for one minimax polynomial.
  const Floats t = at_most(hn::Abs(x), splat(14.0F));
  return exp2<kFma>(polynomial<kFma>(t, -2.27592157e-06F, 3.29687073e-05F, -0.000157282608F, -0.000202468079F,
                                     0.00714276487F, -0.0525464216F, -0.459193063F, -1.15110694F, -1.0F));
}

/// Calls `visit` with the activation as a function of a vector, so that the choice is made outside the hot loop.
template <Fma kFma = Fma::kFused, class Visitor>
HWY_INLINE void visit_activation(const Activation& activation, const Visitor& visit) {
  using enum Activation::Kind;
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  const auto gate = [=](Floats x) INFER_INLINE { return clip(mul_add<kFma>(x, splat(alpha), splat(beta)), 0, 1); };
  switch (activation.kind) {
    case kNone: return visit([](Floats x) INFER_INLINE { return x; });
    case kRelu: return visit([](Floats x) INFER_INLINE { return at_least(x, splat(0.0F)); });
    case kLeakyRelu:
      return visit([=](Floats x) INFER_INLINE { return hn::IfThenElse(x < splat(0.0F), x * splat(alpha), x); });
    case kClip: return visit([=](Floats x) INFER_INLINE { return clip(x, alpha, beta); });
    case kSigmoid: return visit([](Floats x) INFER_INLINE { return sigmoid<kFma>(x); });
    case kTanh: return visit([](Floats x) INFER_INLINE { return tanh<kFma>(x); });
    case kHardSigmoid: return visit(gate);
    case kHardSwish: return visit([=](Floats x) INFER_INLINE { return x * gate(x); });
    case kSilu: return visit([=](Floats x) INFER_INLINE { return damped<kFma>(x, x * splat(-kLog2E * alpha)); });
    case kGelu:
      return visit([](Floats x) INFER_INLINE {
        const Floats tail = normal_tail<kFma>(x);
        return x * hn::IfThenElse(x < splat(0.0F), tail, splat(1.0F) - tail);
      });
    case kGeluTanh:
      // (1 + tanh(u)) / 2 is sigmoid(2u).
      return visit([](Floats x) INFER_INLINE {
        return damped<kFma>(x, x * polynomial<kFma>(x * x, -0.0713548163F * kLog2E, -1.59576912F * kLog2E));
      });
  }
}

}  // namespace HWY_NAMESPACE
}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
