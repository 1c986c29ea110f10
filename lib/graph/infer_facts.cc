#include "graph/infer_facts.h"

#include <algorithm>

namespace infer {
namespace {

bool lacks_type(const Fact* fact) {
  return fact != nullptr && fact->type.is_tensor() && fact->type.dtype == DType::kUndefined;
}

bool lacks_rank(const Fact* fact) { return fact != nullptr && fact->type.is_tensor() && !fact->shape; }

/// A shape rule would notice too, but it does not run on inputs of unknown rank, and it need not read every input.
void require_inputs(const Traits& traits, const Inference& node) {
  const size_t count = traits.required_inputs == Traits::kAll ? node.input_count() : traits.required_inputs;
  for (size_t index = 0; index < count; ++index) node.input(index);
}

std::vector<Fact> output_facts(const Graph& graph, const Node& node) {
  std::vector<Fact> facts;
  facts.reserve(node.outputs.size());
  for (const ValueId id : node.outputs) facts.push_back(graph.fact(id));
  return facts;
}

}  // namespace

std::vector<Fact> infer_outputs(const Node& node, std::span<const Fact* const> inputs) {
  std::vector<Fact> outputs(node.outputs.size());
  if (std::ranges::any_of(inputs, lacks_type)) return outputs;
  try {
    Inference inference(inputs, outputs, &node.bodies);
    require_inputs(node.layer.traits(), inference);
    node.layer.infer_types(inference);
    if (node.layer.traits().accepts_unknown_rank || std::ranges::none_of(inputs, lacks_rank)) {
      node.layer.infer_shapes(inference);
    }
  } catch (const Error& error) {
    rethrow_in(label(node), error);
  }
  return outputs;
}

void infer_node(Graph& graph, Node& node) {
  for (Graph& body : node.bodies) infer_facts(body);
  std::vector<Fact> outputs = infer_outputs(node, graph.input_facts(node));
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index].contents = {};
    graph.values[node.outputs[index]].fact = std::move(outputs[index]);
  }
}

void infer_facts(Graph& graph) {
  for (Node& node : graph.nodes) infer_node(graph, node);
}

double count_operations(const Graph& graph, const Node& node) {
  const std::vector<const Fact*> inputs = graph.input_facts(node);
  std::vector<Fact> outputs = output_facts(graph, node);
  const bool known = std::ranges::all_of(inputs, [](const Fact* fact) { return !fact || fact->has_known_shape(); }) &&
                     std::ranges::all_of(outputs, &Fact::has_known_shape);
  return known ? node.layer.operations(Inference(inputs, outputs, &node.bodies)) : 0;
}

DType precision_of(const Graph& graph, const Node& node) {
  const std::vector<const Fact*> inputs = graph.input_facts(node);
  std::vector<Fact> outputs = output_facts(graph, node);
  return node.layer.precision(Inference(inputs, outputs, &node.bodies));
}

Params params_of(const Graph& graph, const Node& node) {
  const std::vector<const Fact*> inputs = graph.input_facts(node);
  std::vector<Fact> outputs = output_facts(graph, node);
  Params params;
  node.layer.describe(Inference(inputs, outputs, &node.bodies), params);
  return params;
}

}  // namespace infer
