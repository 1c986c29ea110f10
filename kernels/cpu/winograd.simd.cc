#include "kernels/cpu/winograd.h"

#include "core/parallel.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/simd_math.h"
#include "kernels/cpu/simd_tile.h"
#include "kernels/cpu/simd_transpose.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

template <int kCount>
using Line = std::array<Floats, kCount>;

HWY_INLINE Floats add_scaled(Floats sum, float factor, Floats x) { return hn::MulAdd(splat(factor), x, sum); }

// The three transforms along one axis.
template <int kSide>
struct Transforms;

// Interpolates at 0, 1, -1 and infinity.
template <>
struct Transforms<2> {
  static HWY_INLINE Line<4> weights(const Line<3>& g) {
    const Floats ends = g[0] + g[2];
    return {g[0], (ends + g[1]) * splat(0.5F), (ends - g[1]) * splat(0.5F), g[2]};
  }
  static HWY_INLINE Line<4> input(const Line<4>& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]}; }
  static HWY_INLINE Line<2> output(const Line<4>& m) { return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]}; }
};

// Interpolates at 0, +-a, +-b and infinity. Points on both sides of 1 lose fewer bits than the textbook's 1 and 2, and
// the powers of these are exact in binary.
template <>
struct Transforms<4> {
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kA2 = kA * kA;
  static constexpr float kB2 = kB * kB;

  static HWY_INLINE Line<6> weights(const Line<3>& g) {
    const auto at = [&](float point, float other_squared) INFER_INLINE {
      const float squared = point * point;
      return add_scaled(add_scaled(g[0], squared, g[2]), point, g[1]) / splat(2 * squared * (squared - other_squared));
    };
    return {g[0] / splat(kA2 * kB2), at(kA, kB2), at(-kA, kB2), at(kB, kA2), at(-kB, kA2), g[2]};
  }
  static HWY_INLINE Line<6> input(const Line<6>& d) {
    const Floats even_a = add_scaled(d[4], -kB2, d[2]);
    const Floats odd_a = add_scaled(d[3], -kB2, d[1]);
    const Floats even_b = add_scaled(d[4], -kA2, d[2]);
    const Floats odd_b = add_scaled(d[3], -kA2, d[1]);
    return {add_scaled(even_a, -kA2, add_scaled(d[2], -kB2, d[0])),
            add_scaled(even_a, kA, odd_a),
            add_scaled(even_a, -kA, odd_a),
            add_scaled(even_b, kB, odd_b),
            add_scaled(even_b, -kB, odd_b),
            add_scaled(add_scaled(d[5], -kB2, d[3]), -kA2, odd_a)};
  }
  static HWY_INLINE Line<4> output(const Line<6>& m) {
    const Floats even_a = m[1] + m[2];
    const Floats odd_a = m[1] - m[2];
    const Floats even_b = m[3] + m[4];
    const Floats odd_b = m[3] - m[4];
    return {m[0] + even_a + even_b, add_scaled(odd_a * splat(kA), kB, odd_b),
            add_scaled(even_a * splat(kA2), kB2, even_b),
            add_scaled(add_scaled(m[5], kA2 * kA, odd_a), kB2 * kB, odd_b)};
  }
};

// Applies a transform along both axes of what `read(row, column)` gives, and calls `write(row, column, value)`.
template <int kIn, int kOut, class Transform, class Read, class Write>
HWY_INLINE void transform_square(const Transform& transform, const Read& read, const Write& write) {
  std::array<Line<kOut>, kIn> half;
  unroll<kIn>([&](auto row) INFER_INLINE {
    Line<kIn> line;
    unroll<kIn>([&](auto column) INFER_INLINE { line[column] = read(row, column); });
    half[row] = transform(line);
  });
  unroll<kOut>([&](auto column) INFER_INLINE {
    Line<kIn> line;
    unroll<kIn>([&](auto row) INFER_INLINE { line[row] = half[row][column]; });
    const Line<kOut> result = transform(line);
    unroll<kOut>([&](auto row) INFER_INLINE { write(row, column, result[row]); });
  });
}

struct TilePlace {
  int64_t image;
  int64_t y;  // Of the tile's first output.
  int64_t x;
};

HWY_INLINE TilePlace place_of(const Winograd& plan, int64_t tile) {
  const int64_t line = tile / plan.tiles_across;
  return {line / plan.tiles_down, line % plan.tiles_down * plan.side, tile % plan.tiles_across * plan.side};
}

template <int kSide>
void transform_input(const Winograd& plan, const float* x, int64_t tile, float* to) {
  constexpr int kSpan = kSide + 2;
  const Images& images = plan.images;
  const TilePlace place = place_of(plan, tile);
  const int64_t top = images.y().source(place.y, 0);
  const int64_t left = images.x().source(place.x, 0);
  const int64_t pitch = images.pitch;
  const int64_t line_pitch = images.x().input * pitch;
  const int64_t corner = (place.image * images.y().input + top) * line_pitch + left * pitch;
  const int64_t stride = plan.input_stride();
  const int64_t channels = images.channels;
  uint32_t rows_inside = 0;
  uint32_t columns_inside = 0;
  for (int at = 0; at < kSpan; ++at) {
    rows_inside |= (images.y().inside(top + at) ? 1U : 0U) << at;
    columns_inside |= (images.x().inside(left + at) ? 1U : 0U) << at;
  }
  const auto transform = [&](int64_t channel, const auto& read) INFER_INLINE {
    transform_square<kSpan, kSpan>([](const Line<kSpan>& line) INFER_INLINE { return Transforms<kSide>::input(line); },
                                   [&](int row, int column) INFER_INLINE {
                                     return read(row, column, corner + row * line_pitch + column * pitch + channel);
                                   },
                                   [&](int row, int column, Floats value)
                                       INFER_INLINE { store(value, to + (row * kSpan + column) * stride + channel); });
  };
  int64_t channel = 0;
  if ((rows_inside & columns_inside) == (1U << kSpan) - 1) {
    for (; channel + kLanes <= channels; channel += kLanes) {
      transform(channel, [&](int, int, int64_t at) INFER_INLINE { return load(x + at); });
    }
  }
  for (; channel < channels; channel += kLanes) {
    transform(channel, [&](int row, int column, int64_t at) INFER_INLINE {
      return (rows_inside >> row & columns_inside >> column & 1) != 0 ? load(x + at, channels - channel) : splat(0.0F);
    });
  }
}

// `results` start at the panel's first channel.
template <int kSide>
void transform_output(const Winograd& plan, const float* sums, int64_t tile, int64_t channels,
                      const FloatResults& results) {
  constexpr int kSpan = kSide + 2;
  const TilePlace place = place_of(plan, tile);
  const int64_t height = plan.images.y().output;
  const int64_t width = plan.images.x().output;
  const int64_t rows = std::min<int64_t>(kSide, height - place.y);
  const int64_t columns = std::min<int64_t>(kSide, width - place.x);
  const FloatResults corner = results.from((place.image * height + place.y) * width + place.x, 0);
  const Clamp clamp(results.activation);
  const int64_t stride = plan.sums_stride();
  const auto transform = [&](int64_t channel, int64_t count, bool whole) INFER_INLINE {
    const Floats bias = corner.bias != nullptr ? load(corner.bias + channel, count) : splat(0.0F);
    transform_square<kSpan, kSide>(
        [](const Line<kSpan>& line) INFER_INLINE { return Transforms<kSide>::output(line); },
        [&](int row, int column) INFER_INLINE { return load(sums + (row * kSpan + column) * stride + channel); },
        [&](int row, int column, Floats value) INFER_INLINE {
          if (!whole && (row >= rows || column >= columns)) return;
          const int64_t pixel = row * width + column;
          value += bias;
          if (corner.residual != nullptr)
            value += load(corner.residual + pixel * corner.residual_pitch + channel, count);
          store(clip(value, clamp.low, clamp.high), corner.y + pixel * corner.pitch + channel, count);
        });
  };
  int64_t channel = 0;
  if (rows == kSide && columns == kSide) {
    for (; channel + kLanes <= channels; channel += kLanes) transform(channel, kLanes, true);
  }
  for (; channel < channels; channel += kLanes) transform(channel, channels - channel, false);
  for (int64_t row = 0; clamp.leaves_activation && row < rows; ++row) {
    ActivateRowsKernel<kIsa>::run(corner.from(row * width, 0), columns, channels);
  }
}

template <int kSide>
void convolve(const Winograd& plan, const float* x, const float* transformed, float* scratch,
              const FloatResults& results) {
  const int64_t channels = plan.images.channels;
  const int64_t block_floats = plan.positions() * plan.input_stride();
  float* inputs = scratch + plan.threads * plan.positions() * plan.sums_stride();
  const auto tiles_in = [&](int64_t block) {
    return std::min(plan.block_tiles, plan.tiles - block * plan.block_tiles);
  };

  const auto finish_panel = [&](int64_t block, int64_t column, const float* input) {
    float* sums = scratch + thread_index() * plan.positions() * plan.sums_stride();
    const int64_t columns = std::min(kPanelWidth, plan.columns - column);
    const int64_t width = round_up(columns, kLanes);
    const float* panel = transformed + column * plan.positions() * channels;
    for (int64_t position = 0; position < plan.positions(); ++position) {
      GemmPanelKernel<kIsa>::run({input + position * plan.input_stride(), plan.input_pitch, tiles_in(block), channels,
                                  panel + position * channels * width, width, true},
                                 {.y = sums + position * plan.sums_stride(), .pitch = kPanelWidth});
    }
    for (int64_t tile = 0; tile < tiles_in(block); ++tile) {
      transform_output<kSide>(plan, sums + tile * kPanelWidth, block * plan.block_tiles + tile, columns,
                              results.from(0, column));
    }
  };

  if (!plan.shares_input) {
    return parallel_for(plan.blocks, 1, [&](int64_t begin, int64_t end) {
      float* input = inputs + thread_index() * block_floats;
      for (int64_t block = begin; block < end; ++block) {
        for (int64_t tile = 0; tile < tiles_in(block); ++tile) {
          transform_input<kSide>(plan, x, block * plan.block_tiles + tile, input + tile * plan.input_pitch);
        }
        for (int64_t column = 0; column < plan.columns; column += kPanelWidth) finish_panel(block, column, input);
      }
    });
  }
  parallel_for(plan.tiles, grain_for(plan.positions() * channels), [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      transform_input<kSide>(
          plan, x, tile, inputs + tile / plan.block_tiles * block_floats + tile % plan.block_tiles * plan.input_pitch);
    }
  });
  parallel_for(plan.blocks * ceil_div(plan.columns, kPanelWidth), 1, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t block = task % plan.blocks;
      finish_panel(block, task / plan.blocks * kPanelWidth, inputs + block * block_floats);
    }
  });
}

// Transforms the filters of one vector of columns.
template <int kSide>
void transform_weights(const WeightLayout& layout, int64_t column, const std::byte* weights, const float* scales,
                       float* packed) {
  constexpr int kSpan = kSide + 2;
  const int64_t panel = column / kPanelWidth * kPanelWidth;
  const int64_t width = std::min(kPanelWidth, round_up(layout.columns - panel, kLanes));
  const int64_t columns = layout.columns - column;
  const int64_t pitch = 4 * layout.column_stride;
  const Floats scale = scales != nullptr ? load(scales + column, columns) : splat(1.0F);
  float* strip = packed + panel * kSpan * kSpan * layout.channels + column - panel;
  for (int64_t first = 0; first < layout.channels; first += kLanes) {
    const int64_t channels = std::min(kLanes, layout.channels - first);
    std::array<Square, 9> filters;
    for (int64_t at = 0; at < 9 * channels; at += kLanes) {
      filters[at / kLanes] =
          load_transposed(weights + column * pitch + 4 * (9 * first + at), pitch, columns, 9 * channels - at);
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      transform_square<3, kSpan>([](const Line<3>& line) INFER_INLINE { return Transforms<kSide>::weights(line); },
                                 [&](int y, int x) INFER_INLINE {
                                   const int64_t at = 9 * channel + 3 * y + x;
                                   return filters[at / kLanes][at % kLanes] * scale;
                                 },
                                 [&](int y, int x, Floats value) INFER_INLINE {
                                   store(value, strip + ((y * kSpan + x) * layout.channels + first + channel) * width);
                                 });
    }
  }
}

}  // namespace

template <Isa kTarget>
void WinogradPackKernel<kTarget>::run(int side, const WeightLayout& layout, const std::byte* weights,
                                      const float* scales, float* packed) {
  parallel_for(ceil_div(layout.columns, kLanes), kPanelVectors, [&](int64_t begin, int64_t end) {
    for (int64_t strip = begin; strip < end; ++strip) {
      (side == 2 ? transform_weights<2> : transform_weights<4>)(layout, strip * kLanes, weights, scales, packed);
    }
  });
}

template <Isa kTarget>
void WinogradKernel<kTarget>::run(const Winograd& plan, const float* x, const float* transformed, float* scratch,
                                  const FloatResults& results) {
  (plan.side == 2 ? convolve<2> : convolve<4>)(plan, x, transformed, scratch, results);
}

template struct WinogradPackKernel<kIsa>;
template struct WinogradKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
