#include "kernels/cpu/integer_depthwise.h"

#include <algorithm>

#include "core/shape.h"
#include "kernels/cpu/depthwise.h"

namespace infer::cpu {
namespace {

int64_t bands_of(int64_t rows, Operand operand) { return ceil_div(rows * size_of(operand), 4); }

}  // namespace

IntegerDepthwise::IntegerDepthwise(const Images& input, Operand form)
    : images(input), operand(form), bands(bands_of(input.y().kernel, form)) {
  // The interleaved rows and the sums stay in the first cache together.
  constexpr int64_t kMostChannels = 256;
  constexpr int64_t kTaskWords = 5120;
  const AxisWindow& x = images.x();
  block_channels = std::min(images.channels, kMostChannels);
  sum_pitch = depthwise_pitch(block_channels);
  const int64_t strips = std::max<int64_t>(kTaskWords / (kStrip * sum_pitch) / (1 + bands * x.stride), 1);
  piece = kStrip * std::min(strips, ceil_div(x.output, kStrip));
  positions = (piece - 1) * x.stride + (x.kernel - 1) * x.dilation + 1;
}

int64_t packed_depthwise_words(const IntegerWeights& form) {
  return bands_of(form.runs(), form.operand) * form.taps_per_run * depthwise_pitch(form.layout.groups);
}

void pack_depthwise(const IntegerWeights& form, const std::byte* weights, const int32_t* zero_points, std::byte* packed,
                    int32_t* channel_sums) {
  const int64_t channels = form.layout.groups;
  const int64_t rows = form.runs();
  const int64_t columns = form.taps_per_run;
  const int64_t bits = 8 * size_of(form.operand);
  const int32_t sign = form.is_signed ? 0x80 : 0;
  auto* const first_word = reinterpret_cast<int32_t*>(packed);
  std::fill_n(first_word, packed_depthwise_words(form), 0);
  std::fill_n(channel_sums, channels, 0);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      int32_t* words = first_word + (row * bits / 32 * columns + column) * depthwise_pitch(channels);
      for (int64_t channel = 0; channel < channels; ++channel) {
        const auto byte = std::to_integer<int32_t>(weights[(channel * rows + row) * columns + column]);
        const int32_t step = (byte ^ sign) - sign - zero_points[channel];
        words[channel] |= (step & ((1 << bits) - 1)) << (row * bits % 32);
        channel_sums[channel] += step;
      }
    }
  }
}

}  // namespace infer::cpu
