#include "kernels/cpu/pool.h"

#include <type_traits>

#include "kernels/cpu/simd_rows.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

template <class T, bool kAverage>
struct Pooler {
  using Tag = hn::FixedTag<T, kLanes * sizeof(float) / sizeof(T)>;
  static constexpr int64_t kWidth = hn::MaxLanes(Tag());

  static constexpr T identity() {
    if constexpr (std::is_integral_v<T>) return std::numeric_limits<T>::lowest();
    return kAverage ? T{} : -std::numeric_limits<T>::infinity();
  }

  /// One window, reaching from `x`.
  struct Window {
    const T* x;
    std::array<int64_t, 3> taps;
    std::array<int64_t, 3> strides;
    float share;
  };

  /// Reduces kVectors vectors of channels, each `count` lanes wide.
  template <int kVectors>
  static HWY_INLINE void reduce(const Window& window, int64_t channel, int64_t count, T* y) {
    hn::Vec<Tag> results[kVectors];
    unroll<kVectors>([&](auto v) INFER_INLINE { results[v] = hn::Set(Tag(), identity()); });
    for (int64_t depth = 0; depth < window.taps[0]; ++depth) {
      for (int64_t row = 0; row < window.taps[1]; ++row) {
        const T* x = window.x + channel + depth * window.strides[0] + row * window.strides[1];
        for (int64_t column = 0; column < window.taps[2]; ++column, x += window.strides[2]) {
          unroll<kVectors>([&](auto v) INFER_INLINE {
            const auto values = load_first(Tag(), x + v * kWidth, count);
            results[v] = kAverage ? results[v] + values : hn::Max(values, results[v]);
          });
        }
      }
    }
    unroll<kVectors>([&](auto v) INFER_INLINE {
      if constexpr (kAverage) results[v] = results[v] * splat(window.share);
      store_first(results[v], Tag(), y + channel + v * kWidth, count);
    });
  }

  static HWY_INLINE void reduce_pixel(const Window& window, int64_t channels, T* y) {
    if (channels < kWidth) return reduce<1>(window, 0, channels, y);
    int64_t channel = 0;
    for (; channel + 8 * kWidth <= channels; channel += 8 * kWidth) reduce<8>(window, channel, kWidth, y);
    if (channel + 4 * kWidth <= channels) {
      reduce<4>(window, channel, kWidth, y);
      channel += 4 * kWidth;
    }
    if (channel + 2 * kWidth <= channels) {
      reduce<2>(window, channel, kWidth, y);
      channel += 2 * kWidth;
    }
    // The last vector overlaps the one before it.
    for (; channel < channels; channel += kWidth) reduce<1>(window, HWY_MIN(channel, channels - kWidth), kWidth, y);
  }

  static void run(const PoolGeometry& geometry, const void* x, void* y, int64_t begin, int64_t end) {
    const auto& [depths, rows, columns] = geometry.axes;
    const int64_t width = std::ssize(columns.spans);
    const int64_t height = std::ssize(rows.spans);
    const int64_t depth = std::ssize(depths.spans);
    const int64_t channels = geometry.channels;
    const std::array strides = {depths.tap_stride, rows.tap_stride, columns.tap_stride};
    T* to = static_cast<T*>(y) + begin * geometry.y_pitch;
    for (int64_t line = begin / width; line * width < end; ++line) {
      const PoolSpan row = rows.spans[line % height];
      const PoolSpan slab = depths.spans[line / height % depth];
      const T* from =
          static_cast<const T*>(x) + line / height / depth * geometry.x_sample_stride + slab.offset + row.offset;
      const int64_t last = HWY_MIN(end - line * width, width);
      for (int64_t i = HWY_MAX(begin - line * width, 0); i < last; ++i, to += geometry.y_pitch) {
        const PoolSpan& column = columns.spans[i];
        reduce_pixel(
            {from + column.offset, {slab.taps, row.taps, column.taps}, strides, slab.share * row.share * column.share},
            channels, to);
      }
    }
  }
};

}  // namespace

template <Isa kTarget>
void PoolKernel<kTarget>::run(PoolKind kind, const PoolGeometry& geometry, const void* x, void* y, int64_t begin,
                              int64_t end) {
  switch (kind) {
    case PoolKind::kAverage: return Pooler<float, true>::run(geometry, x, y, begin, end);
    case PoolKind::kMax: return Pooler<float, false>::run(geometry, x, y, begin, end);
    case PoolKind::kMaxInt8: return Pooler<int8_t, false>::run(geometry, x, y, begin, end);
    case PoolKind::kMaxUint8: return Pooler<uint8_t, false>::run(geometry, x, y, begin, end);
  }
}

template <Isa kTarget>
void PoolPlanesKernel<kTarget>::run(PoolKind kind, const float* x, float* y, int64_t count, int64_t plane) {
  for (int64_t i = 0; i < count; ++i, x += plane) {
    y[i] = kind == PoolKind::kAverage ? mean_of_row(x, plane) : max_of_row(x, plane);
  }
}

template struct PoolKernel<kIsa>;
template struct PoolPlanesKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
