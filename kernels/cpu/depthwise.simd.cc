// A strip of neighbouring outputs is summed at once, a vector of channels at a time. For the usual windows each input
// is loaded once for all the outputs of the strip that it contributes to.

#include "kernels/cpu/depthwise.h"

#include <algorithm>

#include "core/parallel.h"
#include "core/shape.h"
#include "kernels/cpu/simd_levels.h"
#include "kernels/cpu/simd_math.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

// Seven sums, seven weights and an input fit 16 registers.
constexpr int kStrip = 7;
// Channels of a strip that are finished at once.
constexpr int64_t kBlockChannels = 256;

using StripSums = std::array<Floats, kStrip>;

struct Strip {
  int64_t input;        // The offset of the first window's corner, which may lie in the padding.
  int64_t first_x;      // Of that corner.
  int64_t first_tap_y;  // The window's rows that lie inside the image.
  int64_t end_tap_y;
  int64_t first_output;  // Counted in pixels.
  int64_t outputs;
  int64_t first_channel;
  int64_t channels;
};

// Adds the products of one row of the windows. `read(position)` gives the strip's input there, or zero in the padding.
template <int kKernel, int kStride, class Read>
HWY_INLINE void add_window_row(const AxisWindow& x, const float* weights, int64_t weight_pitch, const Read& read,
                               StripSums& sums) {
  if constexpr (kKernel == 0) {
    for (int64_t tap = 0; tap < x.kernel; ++tap) {
      const Floats weight = load(weights + tap * weight_pitch);
      unroll<kStrip>([&](auto output) INFER_INLINE {
        sums[output] = hn::MulAdd(read(output * x.stride + tap * x.dilation), weight, sums[output]);
      });
    }
  } else {
    std::array<Floats, kKernel> row;
    unroll<kKernel>([&](auto tap) INFER_INLINE { row[tap] = load(weights + tap * weight_pitch); });
    unroll<(kStrip - 1) * kStride + kKernel>([&](auto position) INFER_INLINE {
      const Floats input = read(position);
      unroll<kKernel>([&](auto tap) INFER_INLINE {
        constexpr int kDistance = decltype(position)::value - decltype(tap)::value;
        if constexpr (kDistance >= 0 && kDistance % kStride == 0 && kDistance / kStride < kStrip) {
          sums[kDistance / kStride] = hn::MulAdd(input, row[tap], sums[kDistance / kStride]);
        }
      });
    });
  }
}

// `Io` has `read(offset, count)`, `start(channel, count)` and `write(sums, strip, channel, count)`.
template <int kKernel, int kStride, class Io>
void convolve_strip(const Images& images, const Strip strip, const float* weights, const Io& shared_io) {
  const Io io = shared_io;
  const AxisWindow x = images.x();
  const int64_t pitch = images.pitch;
  const int64_t weight_pitch = depthwise_pitch(images.channels);
  const int64_t tap_row_pitch = images.y().dilation * x.input * pitch;
  const auto convolve = [&](int64_t channel, int64_t count, const auto& is_inside) INFER_INLINE {
    StripSums sums;
    const Floats start = io.start(channel, count);
    unroll<kStrip>([&](auto output) INFER_INLINE { sums[output] = start; });
    for (int64_t tap_y = strip.first_tap_y; tap_y < strip.end_tap_y; ++tap_y) {
      const int64_t row = strip.input + tap_y * tap_row_pitch + channel;
      const auto read = [&](int64_t position) INFER_INLINE {
        return is_inside(position) ? io.read(row + position * pitch, count) : splat(0.0F);
      };
      add_window_row<kKernel, kStride>(x, weights + tap_y * x.kernel * weight_pitch + channel, weight_pitch, read,
                                       sums);
    }
    io.write(sums, strip, channel, count);
  };

  const int64_t end = strip.first_channel + strip.channels;
  int64_t channel = strip.first_channel;
  // Within the usual padding only the positions at either end of a strip need their test.
  constexpr int64_t kMargin = kKernel / 2;
  constexpr int64_t kLastSure = (kStrip - 1) * kStride + kKernel - 1 - kMargin - (kStride - 1);
  const auto tested = [&](int64_t position) INFER_INLINE {
    return static_cast<uint64_t>(strip.first_x + position) < static_cast<uint64_t>(x.input);
  };
  if (kKernel != 0 && tested(kMargin) && tested(kLastSure)) {
    for (; channel + kLanes <= end; channel += kLanes) {
      convolve(channel, kLanes, [&](int64_t position) INFER_INLINE {
        return (position >= kMargin && position <= kLastSure) || tested(position);
      });
    }
  }
  for (; channel < end; channel += kLanes) convolve(channel, end - channel, tested);
}

template <class Io>
auto choose_strip_kernel(const AxisWindow& x) {
  if (x.dilation == 1 && x.stride <= 2) {
    if (x.kernel == 3) return x.stride == 1 ? convolve_strip<3, 1, Io> : convolve_strip<3, 2, Io>;
    if (x.kernel == 5) return x.stride == 1 ? convolve_strip<5, 1, Io> : convolve_strip<5, 2, Io>;
    if (x.kernel == 7 && x.stride == 1) return convolve_strip<7, 1, Io>;
  }
  return convolve_strip<0, 0, Io>;
}

// Calls `body(strip)` for the strips of the output's rows, on all threads.
template <class Body>
HWY_INLINE void for_each_strip(const Images& images, const Body& body) {
  const AxisWindow& y = images.y();
  const AxisWindow& x = images.x();
  // Long rows are cut, so that threads can share a single one.
  constexpr int64_t kPiece = 16 * kStrip;
  const int64_t pieces = ceil_div(x.output, kPiece);
  const int64_t grain = grain_for(std::min(kPiece, x.output) * images.channels * y.kernel * x.kernel / 4);
  parallel_for(images.batch * y.output * pieces, grain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t line = index / pieces;
      const int64_t top = y.source(line % y.output, 0);
      const int64_t first_tap_y = top < 0 ? ceil_div(-top, y.dilation) : 0;
      const int64_t end_tap_y = top < y.input ? std::min(y.kernel, ceil_div(y.input - top, y.dilation)) : 0;
      const int64_t corner = (line / y.output * y.input + top) * x.input;
      const int64_t first = index % pieces * kPiece;
      for (int64_t column = first; column < std::min(x.output, first + kPiece); column += kStrip) {
        const int64_t left = x.source(column, 0);
        for (int64_t channel = 0; channel < images.channels; channel += kBlockChannels) {
          body(Strip{(corner + left) * images.pitch, left, first_tap_y, end_tap_y, line * x.output + column,
                     std::min<int64_t>(kStrip, x.output - column), channel,
                     std::min(kBlockChannels, images.channels - channel)});
        }
      }
    }
  });
}

struct FloatIo {
  const float* x;
  FloatResults results;
  Clamp clamp;

  HWY_INLINE Floats read(int64_t offset, int64_t count) const { return load(x + offset, count); }
  HWY_INLINE Floats start(int64_t channel, int64_t count) const {
    return results.bias != nullptr ? load(results.bias + channel, count) : splat(0.0F);
  }
  HWY_INLINE void write(const StripSums& sums, const Strip& strip, int64_t channel, int64_t count) const {
    const FloatResults at = results.from(strip.first_output, channel);
    unroll<kStrip>([&](auto output) INFER_INLINE {
      if (output >= strip.outputs) return;
      Floats sum = sums[output];
      if (at.residual != nullptr) sum += load(at.residual + output * at.residual_pitch, count);
      store(clip(sum, clamp.low, clamp.high), at.y + output * at.pitch, count);
    });
  }
};

struct IntegerIo {
  StepReader steps;
  const uint8_t* x;
  int32_t* block;

  HWY_INLINE Floats read(int64_t offset, int64_t count) const { return steps(x + offset, count); }
  static HWY_INLINE Floats start(int64_t /*channel*/, int64_t /*count*/) { return splat(0.0F); }
  HWY_INLINE void write(const StripSums& sums, const Strip& strip, int64_t channel, int64_t /*count*/) const {
    unroll<kStrip>([&](auto output) INFER_INLINE {
      store(exactly_to_ints(sums[output]), block + output * kBlockChannels + channel - strip.first_channel);
    });
  }

  // Highway's conversion also handles overflow, which cannot happen here, in three more instructions.
  static HWY_INLINE Ints exactly_to_ints(Floats whole) {
    Ints ints;
    ints.raw = reinterpret_cast<decltype(ints.raw)>(__builtin_convertvector(whole.raw, Lanes));
    return ints;
  }
  using Lanes = int32_t __attribute__((vector_size(4 * kLanes)));
};

}  // namespace

template <Isa kTarget>
void DepthwiseKernel<kTarget>::run(const Images& images, const float* x, const float* weights,
                                   const FloatResults& results) {
  const FloatIo io{x, results, Clamp(results.activation)};
  const auto convolve = choose_strip_kernel<FloatIo>(images.x());
  for_each_strip(images, [&](const Strip& strip) INFER_INLINE {
    convolve(images, strip, weights, io);
    if (io.clamp.leaves_activation) {
      ActivateRowsKernel<kIsa>::run(results.from(strip.first_output, strip.first_channel), strip.outputs,
                                    strip.channels);
    }
  });
}

template <Isa kTarget>
void IntegerDepthwiseKernel<kTarget>::run(const Images& images, const Quantization& levels, const uint8_t* x,
                                          const float* weights, const IntegerResults& results) {
  const auto convolve = choose_strip_kernel<IntegerIo>(images.x());
  for_each_strip(images, [&](const Strip& strip) INFER_INLINE {
    alignas(64) std::array<int32_t, kStrip * kBlockChannels> block;
    convolve(images, strip, weights, {StepReader(levels), x, block.data()});
    FinishSumsKernel<kIsa>::run(results, {block.data(), kBlockChannels, strip.outputs, strip.channels,
                                          strip.first_output, strip.first_channel});
  });
}

template struct DepthwiseKernel<kIsa>;
template struct IntegerDepthwiseKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
