#pragma once

// Reductions over a contiguous row of floats.

#include <limits>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
inline namespace HWY_NAMESPACE {

inline constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

/// The first `count` lanes from memory, and the others from `fill`.
HWY_INLINE Floats load_or(Floats fill, const float* from, int64_t count) {
  return hn::IfThenElse(hn::FirstN(FloatTag(), count), load(from, count), fill);
}

/// Folds a row into one vector, in four independent chains. `term` must map `fill` to `identity`.
template <class Term, class Combine>
HWY_INLINE Floats fold_row(const float* x, int64_t size, Floats fill, Floats identity, const Term& term,
                           const Combine& combine) {
  Floats chains[4] = {identity, identity, identity, identity};
  int64_t i = 0;
  for (; i + 4 * kLanes <= size; i += 4 * kLanes) {
    unroll<4>([&](auto k) INFER_INLINE { chains[k] = combine(term(load(x + i + k * kLanes)), chains[k]); });
  }
  for (; i + kLanes <= size; i += kLanes) chains[0] = combine(term(load(x + i)), chains[0]);
  if (i < size) chains[1] = combine(term(load_or(fill, x + i, size - i)), chains[1]);
  return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
}

/// The sum of term(x), where term(fill) is zero. Blocks are added in double, so the error does not grow with the size.
template <class Term>
HWY_INLINE double sum_row(const float* x, int64_t size, float fill, const Term& term) {
  constexpr int64_t kBlock = 4096;
  double sum = 0;
  for (int64_t first = 0; first < size; first += kBlock) {
    sum += sum_of_lanes(fold_row(x + first, size - first < kBlock ? size - first : kBlock, splat(fill), splat(0.0F),
                                 term, [](Floats a, Floats b) INFER_INLINE { return a + b; }));
  }
  return sum;
}

HWY_INLINE float mean_of_row(const float* x, int64_t size) {
  return static_cast<float>(sum_row(x, size, 0, [](Floats v) INFER_INLINE { return v; }) / size);
}

/// Skips NaN.
HWY_INLINE float max_of_row(const float* x, int64_t size) {
  return max_of_lanes(fold_row(
      x, size, splat(kMinusInfinity), splat(kMinusInfinity), [](Floats v) INFER_INLINE { return v; },
      [](Floats v, Floats best) INFER_INLINE { return hn::Max(v, best); }));
}

}  // namespace HWY_NAMESPACE
}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
