#include "kernels/cpu/resize.h"

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

/// Copies pixels of at least kChunk bytes in pieces of that size, the last of which may overlap the one before.
template <int64_t kChunk>
void pick_pixels(const ResizeGeometry& geometry, const uint8_t* from, uint8_t* to) {
  const int64_t element_size = geometry.element_size;
  const int64_t last = geometry.channels * element_size - kChunk;
  const int64_t pitch = geometry.y_pitch * element_size;
  const auto copy = [](const uint8_t* source, uint8_t* target) INFER_INLINE {
    if constexpr (kChunk >= 16) {
      const hn::FixedTag<uint8_t, kChunk> tag;
      hn::StoreU(hn::LoadU(tag, source), tag, target);
    } else {
      std::memcpy(target, source, kChunk);
    }
  };
  for (const int64_t offset : geometry.columns.offsets) {
    const uint8_t* pixel = from + offset * element_size;
    for (int64_t i = 0; i < last; i += kChunk) copy(pixel + i, to + i);
    copy(pixel + last, to + last);
    to += pitch;
  }
}

auto pixel_picker(int64_t bytes) {
  constexpr int64_t kVector = kLanes * sizeof(float);
  if (bytes >= kVector) return pick_pixels<kVector>;
  if (bytes >= 16) return pick_pixels<16>;
  if (bytes >= 8) return pick_pixels<8>;
  return bytes >= 4 ? pick_pixels<4> : pick_pixels<1>;
}

/// `size` contiguous elements of one position of a table. kTaps is the table's, or 0 for any.
template <int kTaps>
HWY_INLINE void blend_run(const TapTable& table, int64_t positions, int64_t position, const float* x, float* y,
                          int64_t size) {
  const int32_t* offsets = table.offsets.data() + position;
  const float* weights = table.weights.data() + position;
  if constexpr (kTaps > 0) {
    const float* sources[kTaps];
    Floats factors[kTaps];
    unroll<kTaps>([&](auto tap) INFER_INLINE {
      sources[tap] = x + offsets[tap * positions];
      factors[tap] = splat(weights[tap * positions]);
    });
    for_each_vector(size, [&](int64_t i, int64_t n) INFER_INLINE {
      Floats sum = load(sources[0] + i, n) * factors[0];
      unroll<kTaps - 1>([&](auto tap) INFER_INLINE { sum += load(sources[tap + 1] + i, n) * factors[tap + 1]; });
      store(sum, y + i, n);
    });
  } else {
    for_each_vector(size, [&, end = table.taps * positions](int64_t i, int64_t n) INFER_INLINE {
      Floats sum = splat(0.0F);
      for (int64_t tap = 0; tap < end; tap += positions) sum += load(x + offsets[tap] + i, n) * splat(weights[tap]);
      store(sum, y + i, n);
    });
  }
}

/// The positions from `begin` up to `end`, `pitch` apart.
void blend_runs(const TapTable& table, int64_t begin, int64_t end, const float* x, float* y, int64_t size,
                int64_t pitch) {
  const int64_t positions = table.positions();
  const auto blend = [&](auto taps) INFER_INLINE {
    for (int64_t i = begin; i < end; ++i) blend_run<taps>(table, positions, i, x, y + (i - begin) * pitch, size);
  };
  if (table.taps == 2) return blend(std::integral_constant<int, 2>());
  if (table.taps == 4) return blend(std::integral_constant<int, 4>());
  blend(std::integral_constant<int, 0>());
}

/// A row whose pixels are single numbers, a vector of positions at a time.
void blend_numbers(const TapTable& table, const float* x, float* y) {
  const int64_t positions = table.positions();
  const int32_t* offsets = table.offsets.data();
  const float* weights = table.weights.data();
  for_each_vector(positions, [&, end = table.taps * positions](int64_t i, int64_t n) INFER_INLINE {
    Floats sum = splat(0.0F);
    for (int64_t tap = i; tap < end; tap += positions) {
      sum += hn::GatherIndex(FloatTag(), x, load_first(IntTag(), offsets + tap, n)) * load(weights + tap, n);
    }
    store(sum, y + i, n);
  });
}

}  // namespace

template <Isa kTarget>
void ResizeNearestKernel<kTarget>::run(const ResizeGeometry& geometry, const void* x, void* y, int64_t begin,
                                       int64_t end) {
  const int64_t height = geometry.rows.positions();
  const int64_t row_bytes = geometry.columns.positions() * geometry.y_pitch * geometry.element_size;
  const auto pick = pixel_picker(geometry.channels * geometry.element_size);
  const uint8_t* previous = nullptr;
  for (int64_t row = begin; row < end; ++row) {
    const int64_t offset = row / height * geometry.x_image_stride + geometry.rows.offsets[row % height];
    const uint8_t* from = static_cast<const uint8_t*>(x) + offset * geometry.element_size;
    uint8_t* to = static_cast<uint8_t*>(y) + row * row_bytes;
    if (from == previous && geometry.y_pitch == geometry.channels) {
      std::memcpy(to, to - row_bytes, row_bytes);
    } else {
      pick(geometry, from, to);
    }
    previous = from;
  }
}

template <Isa kTarget>
void ResizeBlendKernel<kTarget>::run(const ResizeGeometry& geometry, const float* x, float* y, int64_t begin,
                                     int64_t end, float* scratch) {
  const int64_t height = geometry.rows.positions();
  const int64_t width = geometry.columns.positions();
  for (int64_t row = begin; row < end; ++row) {
    const float* from = x + row / height * geometry.x_image_stride;
    if (geometry.rows.taps == 1) {
      from += geometry.rows.offsets[row % height];
    } else {
      blend_runs(geometry.rows, row % height, row % height + 1, from, scratch, geometry.x_row_length, 0);
      from = scratch;
    }
    float* to = y + row * width * geometry.y_pitch;
    if (geometry.y_pitch == 1) {
      blend_numbers(geometry.columns, from, to);
    } else {
      blend_runs(geometry.columns, 0, width, from, to, geometry.channels, geometry.y_pitch);
    }
  }
}

template struct ResizeNearestKernel<kIsa>;
template struct ResizeBlendKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
