#include "layers/epilogue.h"

#include "layers/strided.h"

namespace infer {

void Epilogue::describe(Params& params) const {
  if (!scale.empty()) params.add("scales", scale.size());
  if (!shift.empty()) params.add("shifts", shift.size());
  infer::describe(activation, params);
}

void describe(const Activation& activation, Params& params) {
  if (activation.is_none()) return;
  params.add("activation", activation.name());
  if (activation.alpha != 0 || activation.beta != 0) {
    params.add("activation_params", std::vector<float>{activation.alpha, activation.beta});
  }
}

void set_shape_with_residual(Inference& node, const Shape& result, size_t residual_input) {
  node.set_shape(0, node.has_input(residual_input) ? broadcast_shapes(result, node.shape(residual_input)) : result);
}

void check_channels(const Epilogue& epilogue, int64_t channels) {
  for (const int64_t size : {std::ssize(epilogue.scale), std::ssize(epilogue.shift)}) {
    require(size <= 1 || may_equal(size, channels), "expected {} channels, found {}", size, channels);
  }
}

void write_through_epilogue(Evaluation& node, const Epilogue& epilogue, std::vector<double> results, Dims shape,
                            int channel_axis, size_t residual_input) {
  const AxisSplit split = channel_axis < 0 ? AxisSplit{1, 1, 1} : split_at(shape, channel_axis);
  const auto finish = [&](int64_t at, double residual) {
    return epilogue.apply(results[at], at / split.inner % split.length, residual);
  };
  if (!node.has_input(residual_input)) {
    for (int64_t at = 0; at < std::ssize(results); ++at) results[at] = finish(at, 0);
    node.write(0, results);
    return;
  }
  const std::vector<double> residual = node.read<double>(residual_input);
  std::vector<double> values;
  values.reserve(element_count(node.output_shape(0)));
  for_each_broadcast(shape, node.shape(residual_input),
                     [&](int64_t at, int64_t other) { values.push_back(finish(at, residual[other])); });
  node.write(0, values);
}

}  // namespace infer
