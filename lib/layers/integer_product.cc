#include "layers/integer_product.h"

#include <algorithm>

#include "layers/epilogue.h"
#include "layers/levels.h"
#include "layers/products.h"
#include "layers/strided.h"

namespace infer {
namespace {

using enum IntegerProduct::Input;

void infer_product_types(const IntegerProduct& product, Inference& node) {
  if (node.dtype(kX) != DType::kFloat32) require_levels(node, kX, product.input);
  require(is_8_bit_integer(node.dtype(kWeights)), "expected 8-bit weights, found {}", node.dtype(kWeights));
  if (node.has_input(kInputZeroPoint)) require_levels(node, kInputZeroPoint, product.input);
  if (node.has_input(kInputScale)) {
    require(node.dtype(kInputScale) == DType::kFloat32, "expected a float32 scale, found {}", node.dtype(kInputScale));
  }
  if (product.sum_with_residual) {
    require_levels(node, kResidual, product.sum_with_residual->b);
  } else if (node.has_input(kResidual)) {
    require(product.result == DType::kFloat32 && node.dtype(kResidual) == DType::kFloat32,
            "cannot add a residual of {} to a result of {}", node.dtype(kResidual), product.result);
  }
  node.set_dtype(0, product.result);
}

void infer_product_shape(const IntegerProduct& product, Inference& node, const Shape& shape, int64_t channels) {
  for (const size_t count : {product.weight_scales.size(), product.weight_zero_points.size(), product.bias.size()}) {
    require(may_equal(static_cast<int64_t>(count), channels), "expected parameters for {} output channels, found {}",
            channels, count);
  }
  for (const size_t input : {kInputScale, kInputZeroPoint}) {
    if (!node.has_input(input)) continue;
    require(may_equal(element_count(node.shape(input)), 1), "expected one scale and zero point, found the shape {}",
            show(node.shape(input)));
  }
  set_shape_with_residual(node, shape, kResidual);
}

Quantization input_quantization(const IntegerProduct& product, const Evaluation& node) {
  Quantization input = product.input;
  if (node.has_input(kInputScale)) input.scale = to_scalar<float>(node.input(kInputScale));
  if (node.has_input(kInputZeroPoint)) input.zero_point = to_scalar<int64_t>(node.input(kInputZeroPoint));
  return input;
}

std::vector<double> centered_input(const IntegerProduct& product, const Evaluation& node) {
  const Quantization input = input_quantization(product, node);
  const bool real = node.input(kX).dtype() == DType::kFloat32;
  std::vector<double> x = node.read<double>(kX);
  for (double& value : x) value = (real ? input.quantize(static_cast<float>(value)) : value) - input.zero_point;
  return x;
}

std::vector<double> centered_weights(const IntegerProduct& product, const Evaluation& node, int channel_axis) {
  const AxisSplit split = split_at(node.shape(kWeights), channel_axis);
  std::vector<double> weights = node.read<double>(kWeights);
  for (int64_t at = 0; at < std::ssize(weights); ++at) {
    weights[at] -= product.weight_zero_points[at / split.inner % split.length];
  }
  return weights;
}

double finish(const IntegerProduct& product, float input_scale, int32_t sum, int64_t channel, float residual) {
  if (product.result == DType::kInt32) return sum;
  const float scale = input_scale * product.weight_scales[channel];
  const float real = static_cast<float>(sum) * scale + product.bias[channel];
  if (product.result == DType::kFloat32) return product.activation(real + residual);

  const Quantization& output = product.output;
  int32_t level =
      product.activation.is_none()
          ? output.from_steps(static_cast<float>(sum) * (scale / output.scale) + product.bias[channel] / output.scale)
          : output.quantize(static_cast<float>(product.activation(real)));
  level = std::min(std::max(level, product.low), product.high);
  if (!product.table.empty()) level = product.table[level - output.lowest()];
  return product.sum_with_residual ? (*product.sum_with_residual)(level, static_cast<int32_t>(residual)) : level;
}

void write_results(const IntegerProduct& product, Evaluation& node, const std::vector<double>& sums, Dims shape,
                   int channel_axis) {
  const float input_scale = input_quantization(product, node).scale;
  const AxisSplit split = split_at(shape, channel_axis);
  const bool has_residual = node.has_input(kResidual);
  const std::vector<float> residual = has_residual ? node.read<float>(kResidual) : std::vector<float>(1);
  std::vector<double> results;
  results.reserve(element_count(node.output_shape(0)));
  for_each_broadcast(shape, has_residual ? Dims(node.shape(kResidual)) : Dims(), [&](int64_t at, int64_t other) {
    const auto sum = static_cast<int32_t>(static_cast<int64_t>(sums[at]));
    results.push_back(finish(product, input_scale, sum, at / split.inner % split.length, residual[other]));
  });
  node.write(0, results);
}

void describe_product(const IntegerProduct& product, Params& params) {
  describe("input", product.input, params);
  params.add("result", name(product.result));
  describe(product.activation, params);
  if (!is_8_bit_integer(product.result)) return;
  describe("output", product.output, params);
  describe_clamp(product.output, product.low, product.high, params);
  if (!product.table.empty()) params.add("table", true);
  if (product.sum_with_residual) describe("sum", product.sum_with_residual->output, params);
}

}  // namespace

void ConvInt8::infer_types(Inference& node) const { infer_product_types(product, node); }

void ConvInt8::infer_shapes(Inference& node) const {
  const Shape shape = convolution_shape(window, group, node.shape(kX), node.shape(kWeights));
  infer_product_shape(product, node, shape, shape[1]);
}

void ConvInt8::evaluate(Evaluation& node) const {
  const std::vector<double> sums = convolution_sums(window, group, centered_input(product, node), node.shape(kX),
                                                    centered_weights(product, node, 0), node.shape(kWeights));
  write_results(product, node, sums, convolution_shape(window, group, node.shape(kX), node.shape(kWeights)), 1);
}

double ConvInt8::operations(const Inference& node) const {
  const AxisSplit split = split_at(convolution_shape(window, group, node.shape(kX), node.shape(kWeights)), 1);
  return 2.0 * split.outer * split.inner * element_count(node.shape(kWeights));
}

void ConvInt8::describe(Params& params) const {
  window.describe(params);
  params.add("group", group);
  describe_product(product, params);
}

void InnerProductInt8::infer_types(Inference& node) const { infer_product_types(product, node); }

void InnerProductInt8::infer_shapes(Inference& node) const {
  const Shape shape = matrix_product_shape(node.shape(kX), node.shape(kWeights), false, trans_b);
  infer_product_shape(product, node, shape, shape.back());
}

void InnerProductInt8::evaluate(Evaluation& node) const {
  const Shape shape = matrix_product_shape(node.shape(kX), node.shape(kWeights), false, trans_b);
  const int last = rank_of(shape) - 1;
  const int64_t rows = element_count(shape, 0, last);
  const int64_t depth = node.shape(kX).back();
  const int64_t columns = shape.back();
  const std::vector<double> x = centered_input(product, node);
  const std::vector<double> weights = centered_weights(product, node, trans_b ? 0 : 1);
  std::vector<double> sums(element_count(shape));
  add_product(MatrixView<double>::of(x.data(), rows, depth),
              MatrixView<double>::of(weights.data(), depth, columns, trans_b), rows, depth, columns, sums.data());
  write_results(product, node, sums, shape, last);
}

double InnerProductInt8::operations(const Inference& node) const {
  return 2.0 * element_count(node.shape(kX)) * node.shape(kWeights)[trans_b ? 0 : 1];
}

void InnerProductInt8::describe(Params& params) const {
  params.add("transB", trans_b);
  describe_product(product, params);
}

}  // namespace infer
