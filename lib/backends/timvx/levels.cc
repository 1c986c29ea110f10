#include "backends/timvx/levels.h"

#include <tim/vx/ops/activations.h>
#include <tim/vx/ops/batchnorm.h>
#include <tim/vx/ops/clip.h>
#include <tim/vx/ops/gather.h>
#include <tim/vx/ops/reshape.h>
#include <tim/vx/ops/simple_operations.h>

#include "core/convert.h"
#include "layers/table_line.h"
#include "runtime/level_meanings.h"

namespace infer::timvx {
namespace {

/// What level * slope + offset does to the real numbers.
struct RealLine {
  RealLine(const Quantization& from, double slope, double offset, const Quantization& to)
      : factor(static_cast<float>(slope * to.scale / from.scale)),
        shift(static_cast<float>((slope * from.zero_point + offset - to.zero_point) * to.scale)) {}

  float factor;
  float shift;
};

Operand along_line(Network& network, const Operand& x, double slope, double offset, const Quantization& meaning) {
  const RealLine line(x.meaning, slope, offset, meaning);
  return network.apply<vx::ops::Linear>({x}, x.shape, meaning, line.factor, line.shift);
}

}  // namespace

Operand relabel(Network& network, const Operand& x, const Quantization& meaning) {
  return x.meaning == meaning ? x : along_line(network, x, 1, 0, meaning);
}

Operand convert(Network& network, const Operand& x, const Quantization& meaning) {
  return network.apply<vx::ops::DataConvert>({x}, x.shape, meaning);
}

Operand clamp(Network& network, const Operand& x, int32_t low, int32_t high) {
  const Quantization& meaning = x.meaning;
  low = std::max(low, meaning.lowest());
  high = std::min(high, meaning.highest());
  if (high == meaning.highest() && low == meaning.lowest()) return x;
  if (high == meaning.highest() && low == meaning.zero_point)
    return network.apply<vx::ops::Relu>({x}, x.shape, meaning);
  return network.apply<vx::ops::Clip>({x}, x.shape, meaning, meaning.dequantize(low), meaning.dequantize(high));
}

Operand look_up(Network& network, const Operand& x, const std::vector<int32_t>& table, const Quantization& meaning) {
  const int32_t lowest = x.meaning.lowest();
  if (const std::optional<Line> line = fit_line(table)) {
    const Operand y = along_line(network, x, line->slope, line->offset - line->slope * lowest, meaning);
    return clamp(network, y, line->low, line->high);
  }
  const Operand counted = relabel(network, reshape(network, x, {element_count(x.shape)}), {1, lowest, x.meaning.dtype});
  const Operand entries = network.constant(cast(Tensor::of({256}, table), meaning.dtype), meaning);
  const Operand indices = convert(network, counted, plain(DType::kInt32));
  return reshape(network, network.apply<vx::ops::Gather>({entries, indices}, indices.shape, meaning, 0), x.shape);
}

Operand scale_shift(Network& network, const Operand& x, int axis, const std::vector<float>& multipliers,
                    const std::vector<float>& offsets, const Quantization& meaning) {
  const AxisSplit split = split_at(x.shape, axis);
  std::vector<float> factors;
  std::vector<float> shifts;
  for (int64_t channel = 0; channel < split.length; ++channel) {
    const RealLine line(x.meaning, multipliers[channel], offsets[channel], meaning);
    factors.push_back(line.factor);
    shifts.push_back(line.shift);
  }
  const auto parameter = [&](const std::vector<float>& values) {
    return network.constant(Tensor::of({split.length}, values), plain(DType::kFloat32));
  };
  const bool is_picture = x.shape.size() == 4 && axis == 1;
  const Operand picture = is_picture ? x : reshape(network, x, {split.outer, split.length, 1, split.inner});
  const Operand mean = parameter(std::vector<float>(split.length, 0));
  const Operand variance = parameter(std::vector<float>(split.length, 1));
  const Operand y = network.apply<vx::ops::BatchNorm>({picture, mean, variance, parameter(factors), parameter(shifts)},
                                                      picture.shape, meaning, 0.0F);
  return reshape(network, y, x.shape);
}

Operand reshape(Network& network, const Operand& x, const Shape& shape) {
  return x.shape == shape ? x : network.apply<vx::ops::Reshape>({x}, shape, x.meaning, reversed(shape));
}

}  // namespace infer::timvx
