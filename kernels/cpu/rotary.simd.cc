#include "kernels/cpu/rotary.h"

#include <algorithm>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

void turn_halves(int64_t pairs, const float* x, const float* cos, const float* sin, float* y) {
  for_each_vector(pairs, [=](int64_t i, int64_t n) INFER_INLINE {
    const Floats first = load(x + i, n);
    const Floats second = load(x + pairs + i, n);
    store(hn::NegMulAdd(second, load(sin + i, n), first * load(cos + i, n)), y + i, n);
    store(hn::MulAdd(first, load(sin + i, n), second * load(cos + i, n)), y + pairs + i, n);
  });
}

void turn_neighbours(int64_t pairs, const float* x, const float* cos, const float* sin, float* y) {
  const auto each_twice = hn::IndicesFromVec(FloatTag(), hn::ShiftRight<1>(hn::Iota(IntTag(), 0)));
  for_each_vector(2 * pairs, [=](int64_t i, int64_t n) INFER_INLINE {
    const Floats values = load(x + i, n);
    const Floats cosines = hn::TableLookupLanes(load(cos + i / 2, n / 2), each_twice);
    const Floats sines = hn::TableLookupLanes(load(sin + i / 2, n / 2), each_twice);
    store(hn::MulAdd(hn::Reverse2(FloatTag(), values), hn::OddEven(sines, hn::Neg(sines)), values * cosines), y + i, n);
  });
}

}  // namespace

template <Isa kTarget>
void RotaryKernel<kTarget>::run(const RotaryHeads& token, const float* x, const float* cos, const float* sin,
                                float* y) {
  for (int64_t head = 0; head < token.heads; ++head, x += token.x_pitch, y += token.y_pitch) {
    (token.interleaved ? turn_neighbours : turn_halves)(token.pairs, x, cos, sin, y);
    std::copy(x + 2 * token.pairs, x + token.depth, y + 2 * token.pairs);
  }
}

template struct RotaryKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
