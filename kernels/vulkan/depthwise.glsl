// A convolution whose groups have one input channel each. A thread computes a strip of results below one another, and
// loads each element that they share once; neighbouring threads read and write neighbouring columns.

layout(local_size_x = kWorkgroup) in;

PARAMETERS(Depthwise);
#include "finish.glsl"

OPTION(1, int, kWidth);
OPTION(2, int, kHeight);
OPTION(3, int, kStride);  // Between rows.
OPTION(4, int, kStrip);

OPERAND(1, data)
OPERAND(2, weights)

#ifdef INTEGER
int value_at(int at) { return data_word(at) - p.padding; }
int weight_at(int at, int channel) { return weights_word(at) - channels[channel].weight_zero_point; }
#else
float value_at(int at) { return data(at); }
float weight_at(int at, int channel) { return weights(at); }
#endif

void main() {
  int index = thread_index();
  if (index >= p.count) return;
  const int x = split_off(index, p.window.result_width);
  const int y = split_off(index, p.strips) * kStrip;
  const int result_plane = index;
  const int channel = split_off(index, p.channels);
  const int plane = index * p.groups + quotient(channel, p.channels_per_group);
  const ivec2 corner = ivec2(x, y) * p.window.strides.xy - p.window.pads.xy;

  Word kernel[kHeight * kWidth];
  [[unroll]] for (int tap = 0; tap < kHeight * kWidth; ++tap) {
    kernel[tap] = weight_at(channel * p.weight_channel_stride + tap, channel);
  }
  Word sums[kStrip];
  [[unroll]] for (int i = 0; i < kStrip; ++i) sums[i] = 0;

  [[unroll]] for (int row = 0; row < (kStrip - 1) * kStride + kHeight; ++row) {
    [[unroll]] for (int column = 0; column < kWidth; ++column) {
      const ivec2 source = corner + ivec2(column, row);
      const bool inside = all(lessThan(uvec2(source), uvec2(p.window.sizes.xy)));
      const Word value = inside ? value_at((plane * p.window.sizes.y + source.y) * p.window.sizes.x + source.x) : 0;
      [[unroll]] for (int i = 0; i < kStrip; ++i) {
        const int tap_row = row - i * kStride;
        if (tap_row >= 0 && tap_row < kHeight) sums[i] += value * kernel[tap_row * kWidth + column];
      }
    }
  }

  const int height = p.window.result_height.value;
  [[unroll]] for (int i = 0; i < kStrip; ++i) {
    if (y + i < height) finish((result_plane * height + y + i) * p.window.result_width.value + x, channel, sums[i]);
  }
}
