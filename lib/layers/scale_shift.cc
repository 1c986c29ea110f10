#include "layers/scale_shift.h"

#include <cmath>

#include "layers/operand_checks.h"

namespace infer {
namespace {

bool is_per_channel(const Epilogue& epilogue) { return epilogue.scale.size() > 1 || epilogue.shift.size() > 1; }

AxisSplit split_at_channels(Dims shape) { return shape.size() == 1 ? AxisSplit{shape[0], 1, 1} : split_at(shape, 1); }

/// Refuses a node unless x has channels, and each further input up to `last` one float for each.
void check_channel_parameters(const Inference& node, size_t last) {
  const Shape& x = node.shape(0);
  require(!x.empty(), "expected an input [N, C, ...], found a scalar");
  int64_t channels = split_at_channels(x).length;
  for (size_t index = 0; index <= last; ++index) {
    require(is_float(node.dtype(index)), "input {} must hold floating-point numbers, but has the type {}", index,
            node.dtype(index));
    if (index == 0) continue;
    const Shape& shape = node.shape(index);
    require(may_equal(shape, Shape{channels}), "input {} must have the shape {} for the input {}, but has {}", index,
            show(Shape{channels}), show(x), show(shape));
    if (channels == kUnknown) channels = shape[0];
  }
}

}  // namespace

void ScaleShift::infer_shapes(Inference& node) const {
  require_floats(node.dtype(0));
  const Shape& shape = node.shape(0);
  if (is_per_channel(epilogue)) check_channels(epilogue, shape[normalize_axis(axis, rank_of(shape))]);
  node.set_shape(0, shape);
}

void ScaleShift::evaluate(Evaluation& node) const {
  write_through_epilogue(node, epilogue, node.read<double>(0), node.shape(0), is_per_channel(epilogue) ? axis : -1);
}

double ScaleShift::operations(const Inference& node) { return 2.0 * element_count(node.shape(0)); }

void ScaleShift::describe(Params& params) const {
  if (is_per_channel(epilogue)) params.add("axis", axis);
  epilogue.describe(params);
}

Epilogue BatchNormalization::folded(const Tensor& scale, const Tensor& bias, const Tensor& mean,
                                    const Tensor& variance) const {
  const std::vector<double> scales = to_vector<double>(scale);
  const std::vector<double> biases = to_vector<double>(bias);
  const std::vector<double> means = to_vector<double>(mean);
  const std::vector<double> variances = to_vector<double>(variance);
  Epilogue result{std::vector<float>(scales.size()), std::vector<float>(scales.size()), epilogue.activation};
  for (int64_t channel = 0; channel < std::ssize(scales); ++channel) {
    const double factor = scales[channel] / std::sqrt(variances[channel] + epsilon);
    const double offset = biases[channel] - means[channel] * factor;
    result.scale[channel] = static_cast<float>(factor * epilogue.scale_at(channel));
    result.shift[channel] = static_cast<float>(offset * epilogue.scale_at(channel) + epilogue.shift_at(channel));
  }
  return result;
}

void BatchNormalization::infer_shapes(Inference& node) const {
  check_channel_parameters(node, kVariance);
  check_channels(epilogue, node.shape(kScale)[0]);
  node.set_shape(0, node.shape(kX));
}

void BatchNormalization::evaluate(Evaluation& node) const {
  const std::vector<double> scale = node.read<double>(kScale);
  const std::vector<double> bias = node.read<double>(kBias);
  const std::vector<double> mean = node.read<double>(kMean);
  const std::vector<double> variance = node.read<double>(kVariance);
  const AxisSplit split = split_at_channels(node.shape(kX));
  std::vector<double> values = node.read<double>(kX);
  for (int64_t at = 0; at < std::ssize(values); ++at) {
    const int64_t c = at / split.inner % split.length;
    values[at] = epilogue.apply((values[at] - mean[c]) / std::sqrt(variance[c] + epsilon) * scale[c] + bias[c], c);
  }
  node.write(0, values);
}

double BatchNormalization::operations(const Inference& node) { return 2.0 * element_count(node.shape(kX)); }

void BatchNormalization::describe(Params& params) const {
  params.add("epsilon", epsilon);
  epilogue.describe(params);
}

void BatchStatistics::infer_types(Inference& node) {
  for (size_t index = 0; index < kOutputCount; ++index) node.set_dtype(index, node.dtype(1));
}

void BatchStatistics::infer_shapes(Inference& node) {
  check_channel_parameters(node, 2);
  for (size_t index = 0; index < kOutputCount; ++index) node.set_shape(index, node.shape(1));
}

void BatchStatistics::evaluate(Evaluation& node) const {
  const std::vector<double> x = node.read<double>(0);
  const AxisSplit split = split_at_channels(node.shape(0));
  const auto average = [&](const auto& term) {
    std::vector<double> sums(split.length);
    for (int64_t at = 0; at < std::ssize(x); ++at) {
      const int64_t channel = at / split.inner % split.length;
      sums[channel] += term(x[at], channel);
    }
    for (double& sum : sums) sum /= static_cast<double>(split.outer * split.inner);
    return sums;
  };
  const auto updated = [&](std::vector<double> running, const std::vector<double>& current) {
    for (size_t c = 0; c < running.size(); ++c) running[c] = running[c] * momentum + current[c] * (1.0 - momentum);
    return running;
  };
  const std::vector<double> mean = average([](double value, int64_t /*channel*/) { return value; });
  const std::vector<double> variance = average([&](double value, int64_t c) { return std::pow(value - mean[c], 2); });
  node.write(kRunningMean, updated(node.read<double>(1), mean));
  node.write(kRunningVariance, updated(node.read<double>(2), variance));
  node.write(kMean, mean);
  node.write(kVariance, variance);
}

double BatchStatistics::operations(const Inference& node) { return 4.0 * element_count(node.shape(0)); }

void BatchStatistics::describe(Params& params) const { params.add("momentum", momentum); }

}  // namespace infer
