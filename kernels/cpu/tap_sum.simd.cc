#include "kernels/cpu/tap_sum.h"

#include "core/shape.h"
#include "kernels/cpu/scale_shift.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

/// Below this many channels, partial vectors are slower than single numbers.
constexpr int64_t kFewChannels = 4;

/// A part of one line of results, short enough to stay in the first cache while taps are added to it.
struct Segment {
  float* line;
  int64_t begin;
  int64_t end;
};

/// The source position whose `tap` lands on `position`, or -1.
int64_t contributor(const AxisWindow& window, int64_t position, int64_t tap) {
  const int64_t distance = position - window.source(0, tap);
  return distance >= 0 && distance % window.stride == 0 && distance / window.stride < window.output
             ? distance / window.stride
             : -1;
}

/// Whether exactly one tap lands on each result, which then needs no running sum.
bool windows_tile(const TapSum& sum) {
  bool tile = true;
  for (const TapSum::Axis& axis : sum.axes) {
    const AxisWindow& window = axis.window;
    tile = tile && window.kernel == window.stride && window.dilation == 1 && window.pad_begin >= 0 &&
           window.input <= window.source(window.output, 0);
  }
  return tile;
}

void start_from_bias(const TapSum& sum, Segment segment) {
  const int64_t channels = sum.groups * sum.filters;
  const int64_t pitch = sum.y_pitch;
  const float* bias = sum.bias;
  float* const first = segment.line + segment.begin * pitch;
  const int64_t size = (segment.end - segment.begin) * pitch;
  if (channels < kFewChannels) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t i = channel; i < size; i += pitch) first[i] = bias[channel];
    }
    return;
  }
  for (float* y = first; y < first + size; y += pitch) {
    for_each_vector(channels, [=](int64_t i, int64_t n) INFER_INLINE { store(load(bias + i, n), y + i, n); });
  }
}

/// Adds what one tap of one line of sources gives to one group's filters: to `bias` if that is given, else to
/// the results so far.
void add_tap(const TapSum& sum, const float* sources, const float* weights, const float* bias, int64_t tap,
             Segment segment) {
  const TapSum::Axis axis = sum.axes.back();
  const int64_t origin = axis.window.source(0, tap);
  const int64_t first = ceil_div(HWY_MAX(segment.begin - origin, 0), axis.window.stride);
  const int64_t last = HWY_MIN(ceil_div(HWY_MAX(segment.end - origin, 0), axis.window.stride), axis.window.output);
  const int64_t filters = sum.filters;
  const int64_t pitch = sum.y_pitch;
  const auto for_each_pixel = [&](const auto& add) INFER_INLINE {
    for (int64_t i = first; i < last; ++i) {
      float* y = segment.line + (origin + i * axis.window.stride) * pitch;
      add(sources + (i & axis.ring_mask) * axis.stride, bias != nullptr ? bias : y, y);
    }
  };
  if (weights != nullptr) {
    for_each_pixel([&](const float* x, const float* before, float* y) INFER_INLINE {
      for_each_vector(filters, [=](int64_t i, int64_t n) INFER_INLINE {
        store(hn::MulAdd(load(x + i, n), load(weights + i, n), load(before + i, n)), y + i, n);
      });
    });
  } else if (filters < kFewChannels) {
    for (int64_t i = 0; i < filters; ++i) {
      for_each_pixel([=](const float* x, const float* before, float* y) INFER_INLINE { y[i] = before[i] + x[i]; });
    }
  } else {
    for_each_pixel([&](const float* x, const float* before, float* y) INFER_INLINE {
      for_each_vector(
          filters, [=](int64_t i, int64_t n) INFER_INLINE { store(load(x + i, n) + load(before + i, n), y + i, n); });
    });
  }
}

void sum_taps(const TapSum& sum, const float* source, int64_t line, Segment segment) {
  const auto& [slabs, rows, columns] = sum.axes;
  const bool tiled = windows_tile(sum);
  if (!tiled) start_from_bias(sum, segment);
  const int64_t outer_taps = slabs.window.kernel * rows.window.kernel;
  const int64_t width = columns.window.kernel;
  for (int64_t outer = 0; outer < outer_taps; ++outer) {
    const int64_t slab = contributor(slabs.window, line / rows.window.input, outer / rows.window.kernel);
    const int64_t row = contributor(rows.window, line % rows.window.input, outer % rows.window.kernel);
    if (slab < 0 || row < 0) continue;
    const float* sources = source + (slab & slabs.ring_mask) * slabs.stride + (row & rows.ring_mask) * rows.stride;
    for (int64_t group = 0; group < sum.groups; ++group) {
      for (int64_t tap = 0; tap < width; ++tap) {
        const int64_t offset = ((group * outer_taps + outer) * width + tap) * sum.filters;
        const bool weighted = sum.weights != nullptr;
        add_tap(sum, weighted ? sources : sources + offset, weighted ? sum.weights + offset : nullptr,
                tiled ? sum.bias + group * sum.filters : nullptr, tap,
                {segment.line + group * sum.filters, segment.begin, segment.end});
      }
    }
  }
}

void apply_epilogue(const TapSum& sum, Segment segment) {
  float* y = segment.line + segment.begin * sum.y_pitch;
  const int64_t pixels = segment.end - segment.begin;
  if (sum.y_pitch == 1) return ScaleRunKernel<kIsa>::run(sum.activation, *sum.scale, *sum.shift, y, y, pixels);
  ScaleColumnsKernel<kIsa>::run(sum.activation, sum.scale, sum.shift, y, sum.y_pitch, y, sum.y_pitch, pixels,
                                sum.groups * sum.filters);
}

}  // namespace

template <Isa kTarget>
void TapSumKernel<kTarget>::run(const TapSum& sum, const float* source, float* y, int64_t begin, int64_t end) {
  constexpr int64_t kSegmentFloats = 4096;
  constexpr int64_t kFewestPixels = 16;
  const int64_t width = sum.axes.back().window.input;
  const int64_t most_pixels = HWY_MAX(kSegmentFloats / (sum.groups * sum.filters), kFewestPixels);
  while (begin < end) {
    const int64_t line = begin / width;
    const int64_t first = begin % width;
    const int64_t pixels = HWY_MIN(HWY_MIN(end - begin, width - first), most_pixels);
    const Segment segment{y + line * width * sum.y_pitch, first, first + pixels};
    sum_taps(sum, source, line, segment);
    if (sum.scale != nullptr) apply_epilogue(sum, segment);
    begin += pixels;
  }
}

template struct TapSumKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
