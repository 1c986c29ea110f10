#include "kernels/cpu/softmax.h"

#include <cmath>

#include "kernels/cpu/simd_math.h"
#include "kernels/cpu/simd_rows.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

void softmax_row(const float* x, float* y, int64_t length) {
  const Floats largest = splat(max_of_row(x, length));
  const int64_t whole = length / kLanes * kLanes;
  // The tail stays in a register: reloading a partial store would stall.
  const Floats tail =
      whole < length ? exp(load_or(splat(kMinusInfinity), x + whole, length - whole) - largest) : splat(0.0F);
  constexpr int64_t kBlock = 1024;
  double total = sum_of_lanes(tail);
  for (int64_t first = 0; first < whole; first += kBlock) {
    Floats sum = splat(0.0F);
    for (int64_t i = first; i < HWY_MIN(first + kBlock, whole); i += kLanes) {
      const Floats power = exp(load(x + i) - largest);
      sum += power;
      store(power, y + i);
    }
    total += sum_of_lanes(sum);
  }
  const Floats factor = splat(1 / static_cast<float>(total));
  for (int64_t i = 0; i < whole; i += kLanes) store(load(y + i) * factor, y + i);
  if (whole < length) store(tail * factor, y + whole, length - whole);
}

void log_softmax_row(const float* x, float* y, int64_t length) {
  const Floats largest = splat(max_of_row(x, length));
  const double sum = sum_row(x, length, kMinusInfinity, [&](Floats v) INFER_INLINE { return exp(v - largest); });
  const Floats logarithm = splat(static_cast<float>(std::log(sum)));
  for_each_vector(length,
                  [&](int64_t i, int64_t n) INFER_INLINE { store(load(x + i, n) - largest - logarithm, y + i, n); });
}

HWY_INLINE Floats log_of_lanes(Floats values) {
  std::array<float, kLanes> lanes;
  store(values, lanes.data());
  for (float& lane : lanes) lane = std::log(lane);
  return load(lanes.data());
}

}  // namespace

template <Isa kTarget>
void SoftmaxRowsKernel<kTarget>::run(bool log, const float* x, float* y, int64_t rows, int64_t length) {
  for (int64_t row = 0; row < rows; ++row) {
    (log ? log_softmax_row : softmax_row)(x + row * length, y + row * length, length);
  }
}

template <Isa kTarget>
void SoftmaxColumnsKernel<kTarget>::run(bool log, const float* x, float* y, int64_t columns, int64_t length,
                                        int64_t stride) {
  for_each_vector(columns, [&](int64_t first, int64_t n) INFER_INLINE {
    const int64_t end = first + length * stride;
    Floats largest = splat(kMinusInfinity);
    for (int64_t i = first; i < end; i += stride) largest = hn::Max(load(x + i, n), largest);
    Floats sum = splat(0.0F);
    for (int64_t i = first; i < end; i += stride) {
      const Floats distance = load(x + i, n) - largest;
      const Floats power = exp(distance);
      sum += power;
      store(log ? distance : power, y + i, n);
    }
    const Floats factor = log ? splat(1.0F) : splat(1.0F) / sum;
    const Floats logarithm = log ? log_of_lanes(sum) : splat(0.0F);
    for (int64_t i = first; i < end; i += stride) store(hn::MulSub(load(y + i, n), factor, logarithm), y + i, n);
  });
}

template struct SoftmaxRowsKernel<kIsa>;
template struct SoftmaxColumnsKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
