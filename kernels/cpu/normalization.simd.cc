#include "kernels/cpu/normalization.h"

#include <cmath>

#include "kernels/cpu/simd_rows.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

/// A second pass over the row, because the mean of squares minus the squared mean cancels.
HWY_INLINE double squared_deviations(const float* x, int64_t size, float mean) {
  return sum_row(x, size, mean, [=](Floats v) INFER_INLINE { return (v - splat(mean)) * (v - splat(mean)); });
}

}  // namespace

template <Isa kTarget>
void NormalizeRowsKernel<kTarget>::run(const RowNormalization& normalization, const float* x, float* y, int64_t begin,
                                       int64_t end) {
  const int64_t length = normalization.length;
  const float* scale = normalization.scale;
  const float* bias = normalization.bias;
  // Each row's statistics are a long chain of dependent operations; those of a few rows can overlap.
  constexpr int64_t kGroup = 4;
  for (int64_t first = begin; first < end; first += kGroup) {
    const int64_t rows = HWY_MIN(kGroup, end - first);
    std::array<float, kGroup> means{};
    std::array<float, kGroup> inverse_roots{};
    for (int64_t row = 0; row < rows && normalization.centered; ++row) {
      means[row] = mean_of_row(x + (first + row) * length, length);
    }
    for (int64_t row = 0; row < rows; ++row) {
      const auto variance =
          static_cast<float>(squared_deviations(x + (first + row) * length, length, means[row]) / length);
      inverse_roots[row] = 1 / std::sqrt(variance + normalization.epsilon);
    }
    for (int64_t row = 0; row < rows; ++row) {
      if (normalization.means != nullptr) normalization.means[first + row] = means[row];
      if (normalization.inverse_roots != nullptr) normalization.inverse_roots[first + row] = inverse_roots[row];
      const float* from = x + (first + row) * length;
      float* to = y + (first + row) * length;
      const Floats mean = splat(means[row]);
      const Floats inverse_root = splat(inverse_roots[row]);
      for_each_vector(length, [&](int64_t i, int64_t n) INFER_INLINE {
        Floats result = (load(from + i, n) - mean) * inverse_root;
        if (scale != nullptr) result *= load(scale + i, n);
        if (bias != nullptr) result += load(bias + i, n);
        store(result, to + i, n);
      });
    }
  }
}

template <Isa kTarget>
void RowMomentsKernel<kTarget>::run(const float* x, int64_t rows, int64_t length, float* means, float* deviations) {
  for (int64_t row = 0; row < rows; ++row, x += length) {
    means[row] = mean_of_row(x, length);
    deviations[row] = static_cast<float>(squared_deviations(x, length, means[row]));
  }
}

template <Isa kTarget>
void ColumnMomentsKernel<kTarget>::run(const float* x, int64_t pitch, int64_t rows, int64_t columns, float* means,
                                       float* deviations) {
  for_each_vector(columns, [&](int64_t i, int64_t n) INFER_INLINE {
    // Summing distances from the first row keeps the precision that a large common offset would take.
    const Floats origin = load(x + i, n);
    Floats sum = splat(0.0F);
    for (int64_t row = 1; row < rows; ++row) sum += load(x + row * pitch + i, n) - origin;
    const Floats mean = origin + sum / splat(static_cast<float>(rows));
    Floats squares = splat(0.0F);
    for (int64_t row = 0; row < rows; ++row) {
      const Floats deviation = load(x + row * pitch + i, n) - mean;
      squares += deviation * deviation;
    }
    store(mean, means + i, n);
    store(squares, deviations + i, n);
  });
}

template <Isa kTarget>
void LocalResponseKernel<kTarget>::run(const LocalResponse& response, const float* x, float* y, int64_t pixels,
                                       float* scratch) {
  const int64_t channels = response.channels;
  std::memset(scratch, 0, (channels + response.size) * sizeof(float));
  for (int64_t pixel = 0; pixel < pixels; ++pixel, x += channels, y += channels) {
    for_each_vector(channels, [&](int64_t i, int64_t n) INFER_INLINE {
      store(load(x + i, n) * load(x + i, n), scratch + response.before + i, n);
    });
    for_each_vector(channels, [&](int64_t i, int64_t n) INFER_INLINE {
      Floats sum = splat(0.0F);
      for (int64_t tap = 0; tap < response.size; ++tap) sum += load(scratch + i + tap, n);
      const Floats base = hn::MulAdd(sum, splat(response.factor), splat(response.bias));
      // The usual exponent is two roots away.
      store(response.exponent == 0.75F ? load(x + i, n) / hn::Sqrt(base * hn::Sqrt(base)) : base, y + i, n);
    });
    if (response.exponent == 0.75F) continue;
    for (int64_t i = 0; i < channels; ++i) y[i] = x[i] / std::pow(y[i], response.exponent);
  }
}

template struct NormalizeRowsKernel<kIsa>;
template struct RowMomentsKernel<kIsa>;
template struct ColumnMomentsKernel<kIsa>;
template struct LocalResponseKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
