#include "tests/support/graph_builder.h"

#include <cmath>

#include "graph/infer_facts.h"
#include "layers/interpreter.h"

namespace infer::test {

Tensor GraphBuilder::random(const Shape& shape, DType dtype) {
  if (is_float(dtype)) return random(shape, dtype, -1, 1);
  if (dtype == DType::kBool) return random(shape, dtype, 0, 1);
  const IntegerRange range = integer_range(dtype);
  if (bits(dtype) > 8) return random(shape, dtype, range.lowest < 0 ? -9 : 0, 9);
  return random(shape, dtype, static_cast<double>(range.lowest), static_cast<double>(range.highest));
}

Tensor GraphBuilder::random(const Shape& shape, DType dtype, double low, double high) {
  const bool whole = !is_float(dtype);
  std::uniform_real_distribution<double> uniform(low, whole ? high + 1 : high);
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = whole ? std::floor(uniform(random_)) : uniform(random_);
  return from_vector(dtype, shape, values);
}

ValueId GraphBuilder::input(const Tensor& value) {
  const ValueId id = graph.add_value(fmt::format("x{}", inputs.size()), {{value.dtype()}, value.shape()});
  graph.inputs.push_back(id);
  inputs.emplace_back(value);
  return id;
}

ValueId GraphBuilder::dynamic_input(const Tensor& value) {
  const ValueId id = input(value);
  graph.values[id].fact.shape = Shape(value.rank(), kUnknown);
  return id;
}

ValueId GraphBuilder::constant(const Tensor& value) {
  return graph.add_constant(fmt::format("c{}", graph.values.size()), value);
}

ValueId GraphBuilder::integers(const std::vector<int64_t>& values) {
  return constant(Tensor::of({std::ssize(values)}, values));
}

ValueId GraphBuilder::scalar(float value) { return constant(Tensor::of<float>({}, {value})); }

std::vector<ValueId> GraphBuilder::add(Layer layer, std::vector<ValueId> inputs, size_t output_count) {
  const std::string name = fmt::format("{}_{}", layer.name(), graph.nodes.size());
  Node node{.name = name, .layer = std::move(layer), .inputs = std::move(inputs), .origins = {name}};
  for (size_t index = 0; index < output_count; ++index) {
    node.outputs.push_back(graph.add_value(fmt::format("{}:{}", name, index)));
  }
  infer_node(graph, node);
  return graph.nodes.emplace_back(std::move(node)).outputs;
}

std::vector<Tensor> evaluate(Layer layer, const std::vector<Tensor>& inputs, size_t output_count) {
  GraphBuilder builder;
  std::vector<ValueId> ids;
  ids.reserve(inputs.size());
  for (const Tensor& input : inputs) ids.push_back(input.defined() ? builder.input(input) : kNoValue);
  builder.graph.outputs = builder.add(std::move(layer), ids, output_count);
  std::vector<Tensor> outputs;
  for (const Value& value : interpret(builder.graph, builder.inputs)) outputs.push_back(value.tensor());
  return outputs;
}

}  // namespace infer::test
