#include <array>
#include <limits>

#include "importers/onnx/rules.h"
#include "layers/conv.h"
#include "layers/movement.h"

namespace infer::onnx_import {
namespace {

/// A depthwise convolution over the history and the input joined; the new history is their end.
void import_causal_conv(NodeImport& node) {
  enum : uint8_t { kX, kWeights, kBias, kPast };
  constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
  const auto shape_of = [&](size_t input) { return node.fact(node.input(input)).shape.value_or(Shape(3, kUnknown)); };
  const auto integers = [&](const Shape& values) { return node.constant(Tensor::of({std::ssize(values)}, values)); };
  const auto slice_time = [&](ValueId value, int64_t start, int64_t end) {
    return node.add(Slice{}, {value, integers({start}), integers({end}), integers({2})});
  };
  const Shape x = shape_of(kX);
  const Shape weights = shape_of(kWeights);
  require(x.size() == 3 && may_equal(weights, Shape{x[1], 1, kUnknown}) && weights[2] != 0,
          "expected an input [B, C, L] and weights [C, 1, K], found {} and {}", show(x), show(weights));
  if (!is_known(weights)) fail(ErrorKind::kUnavailable, "weights whose shape is not fixed are not supported");
  const int64_t dilation = node.integer("dilation", 1);
  require(dilation > 0, "dilation must be positive, but is {}", dilation);
  const int64_t history = multiply_sizes(weights[2] - 1, dilation);
  require(!node.has_input(kPast) || may_equal(shape_of(kPast), Shape{x[0], x[1], history}),
          "past_state must have the shape {}", show(Shape{x[0], x[1], history}));

  const ValueId joined = node.has_input(kPast) ? node.add(Concat{.axis = 2}, {node.input(kPast), node.input(kX)})
                                               : node.add(Pad{}, {node.input(kX), integers({0, 0, history, 0, 0, 0})});
  // A convolution needs room for one window, so an input that may be empty gets a spare one.
  const int64_t spare = x[2] > 0 ? 0 : 1;
  const Activation silu{Activation::Kind::kSilu, 1};
  const Conv conv{.window = {.dilations = {history > 0 ? dilation : 1}, .pads = {0, spare}},
                  .group = std::max<int64_t>(weights[0], 1),
                  .epilogue = {.activation = node.choice<Activation>("activation",
                                                                     {{"none", {}}, {"silu", silu}, {"swish", silu}})}};
  const ValueId y = node.add(conv, {joined, node.input(kWeights), node.optional_input(kBias)});
  node.set_output(0, spare > 0 ? slice_time(y, 0, -spare) : y);
  node.set_output(1, history > 0 ? slice_time(joined, -history, kEnd) : slice_time(joined, 0, 0));
}

constexpr auto kRules = std::to_array<ImportRule>({{"CausalConvWithState", "floats", import_causal_conv}});

}  // namespace

ImportRules causal_conv_rules() { return kRules; }

}  // namespace infer::onnx_import
