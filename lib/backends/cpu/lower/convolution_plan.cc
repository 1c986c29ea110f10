#include "backends/cpu/lower/convolution_plan.h"

#include <algorithm>

#include "kernels/cpu/depthwise.h"

namespace infer::cpu {

std::optional<Images> images_of(const Planner& planner, const Window& window) {
  const Dims x = planner.shape(0);
  if (x.size() > 5 || element_count(x) == 0) return std::nullopt;
  const std::vector<AxisWindow> axes = window.over(x.subspan(2), Dims(planner.shape(1)).subspan(2));
  Images images{.batch = x[0], .channels = x[1], .pitch = x[1]};
  std::ranges::copy_backward(axes, images.axes.end());
  return images;
}

Shape result_shape(const Images& images, int64_t channels, int rank) {
  Shape shape = {images.batch, channels};
  for (int axis = 5 - rank; axis < 3; ++axis) shape.push_back(images.axes[axis].output);
  return shape;
}

bool is_depthwise(Dims weights_shape, int64_t group) {
  return group > 1 && weights_shape.size() <= 4 && weights_shape[0] == group && weights_shape[1] == 1;
}

Tensor depthwise_weights(const Tensor& weights, const std::function<float(int64_t, float)>& weight) {
  const int64_t channels = weights.shape()[0];
  const int64_t taps = weights.size() / channels;
  const int64_t pitch = depthwise_pitch(channels);
  const std::vector<float> stored = to_vector<float>(weights);
  Tensor result = zeros(DType::kFloat32, {taps, pitch});
  const std::span<float> entries = result.values<float>();
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t tap = 0; tap < taps; ++tap)
      entries[tap * pitch + channel] = weight(channel, stored[channel * taps + tap]);
  }
  return result;
}

bool is_padded(const Images& images) {
  for (int axis = 0; axis < 3; ++axis) {
    if (images.axes[axis].pad_begin != 0 || images.extent(axis) > images.axes[axis].input) return true;
  }
  return false;
}

Product convolution_product(const Images& images, int64_t output_channels, int64_t group, bool joined, Operand operand,
                            bool staged) {
  const auto& [z, y, x] = images.axes;
  const int64_t size = size_of(operand);
  const auto extent = [&](int axis) { return staged ? images.extent(axis) : images.axes[axis].input; };
  const int64_t pixel = (staged ? images.channels : images.pitch) * size;
  const int64_t line = extent(2) * pixel;
  const int64_t plane = extent(1) * line;
  const int64_t channels = images.channels / group;

  Product product{.rows = {{images.batch, z.output, y.output, x.output},
                           {extent(0) * plane, z.stride * plane, y.stride * line, x.stride * pixel}},
                  .taps = {},
                  .depth = ceil_div((joined ? x.kernel : 1) * channels * size, 4),
                  .columns = output_channels / group,
                  .groups = group,
                  .group_stride = channels * size};
  const int64_t count = product.rows.count();
  if (x.stride == 1 && y.stride == 1 && z.stride == 1 && count * pixel == images.batch * extent(0) * plane) {
    product.rows = RowMap::matrix(count, pixel);
  }
  for (int64_t tap_z = 0; tap_z < z.kernel; ++tap_z) {
    for (int64_t tap_y = 0; tap_y < y.kernel; ++tap_y) {
      for (int64_t tap_x = 0; tap_x < (joined ? 1 : x.kernel); ++tap_x) {
        product.taps.push_back(tap_z * z.dilation * plane + tap_y * y.dilation * line + tap_x * x.dilation * pixel);
      }
    }
  }
  return product;
}

View staging_room(Planner& planner, const Images& images, Operand operand) {
  const Shape sizes = {images.batch,     images.extent(0), images.extent(1),
                       images.extent(2), images.channels,  size_of(operand)};
  return planner.scratch(DType::kUint8, {add_sizes(element_count(sizes), 4)});
}

View residual_rows(Planner& planner, size_t index, const Order& order) {
  if (!planner.facts().has_input(index)) return {};
  const Shape& shape = planner.output_shape(0);
  if (planner.shape(index) == shape) return planner.input_rows(index, order);
  const View small = planner.input(index);
  View room = planner.scratch(small.dtype, shape);
  room.strides = strides_in(order, shape);
  planner.copy(small.broadcast_to(shape), room);
  return room;
}

}  // namespace infer::cpu
