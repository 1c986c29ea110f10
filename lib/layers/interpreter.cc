#include "layers/interpreter.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/limits.h"
#include "graph/infer_facts.h"

namespace infer {
namespace {

class InterpretedBodies final : public BodyRunner {
 public:
  InterpretedBodies(const Node& node, uint64_t seed) : node_(node), seed_(seed) {}

  std::vector<Value> run(size_t body, const std::vector<Value>& inputs) override {
    return interpret(node_.bodies.at(body), inputs, derive_seed(seed_, runs_++));
  }

 private:
  const Node& node_;
  uint64_t seed_;
  uint64_t runs_ = 0;
};

}  // namespace

uint64_t derive_seed(uint64_t seed, uint64_t index) {
  // The SplitMix64 generator's step and finaliser.
  uint64_t mixed = seed + (index + 1) * 0x9E3779B97F4A7C15;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
  return mixed ^ (mixed >> 31);
}

std::vector<Value> evaluate_node(const Node& node, std::span<const Value* const> inputs, Environment environment) {
  check_deadline();
  std::vector<Fact> facts(inputs.size());
  std::vector<const Fact*> input_facts(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] == nullptr) continue;
    facts[index] = Fact::of(*inputs[index]);
    input_facts[index] = &facts[index];
  }
  return evaluate_node(node, inputs, infer_outputs(node, input_facts), environment);
}

std::vector<Value> evaluate_node(const Node& node, std::span<const Value* const> inputs,
                                 std::span<const Fact> output_facts, Environment environment) {
  // Seeding by name gives a random node the same numbers however the graph around it was rewritten.
  if (node.layer.traits().random) environment.seed = derive_seed(environment.seed, std::hash<std::string>()(node.name));
  try {
    for (const Fact& fact : output_facts) {
      if (fact.has_known_shape()) check_memory(byte_count(fact.type.dtype, element_count(*fact.shape)), "its output");
    }
    Evaluation evaluation(inputs, output_facts, environment);
    node.layer.evaluate(evaluation);
    return evaluation.take_outputs();
  } catch (const Error& error) {
    rethrow_in(label(node), error);
  }
}

std::vector<Tensor> evaluate_tensors(const Node& node, std::span<const Tensor> inputs) {
  const std::vector<Value> values(inputs.begin(), inputs.end());
  std::vector<const Value*> operands(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].defined()) operands[index] = &values[index];
  }
  std::vector<Tensor> results;
  for (const Value& result : evaluate_node(node, operands)) results.push_back(result.tensor());
  return results;
}

std::vector<Tensor> evaluate_contents(const Node& node, std::span<const Fact* const> inputs) {
  std::vector<Tensor> contents;
  for (const Fact* input : inputs) contents.push_back(input != nullptr ? input->contents : Tensor());
  return evaluate_tensors(node, contents);
}

void evaluate_constant_nodes(Graph& graph) {
  const auto is_constant = [&](ValueId id) { return id == kNoValue || graph.constant(id) != nullptr; };
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.layer.traits().random || !std::ranges::all_of(node.inputs, is_constant)) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    const std::vector<Tensor> results = evaluate_contents(node, graph.input_facts(node));
    for (size_t index = 0; index < results.size(); ++index) {
      graph.values[node.outputs[index]].fact = Fact::of(results[index]);
    }
  }
}

std::vector<Value> interpret(const Graph& graph, const std::vector<Value>& inputs, uint64_t seed) {
  require(inputs.size() == graph.inputs.size(), "the graph takes {} inputs, not {}", graph.inputs.size(),
          inputs.size());
  std::vector<Value> values(graph.values.size());
  for (size_t id = 0; id < values.size(); ++id) values[id] = graph.values[id].fact.contents;
  for (size_t index = 0; index < inputs.size(); ++index) values[graph.inputs[index]] = inputs[index];

  std::vector<int> readings_left(values.size());
  for (const ValueId id : graph.outputs) ++readings_left[id];
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) ++readings_left[id];
    }
  }

  for (const Node& node : graph.nodes) {
    std::vector<const Value*> operands;
    for (const ValueId id : node.inputs) operands.push_back(id == kNoValue ? nullptr : &values[id]);
    InterpretedBodies bodies(node, seed);
    std::vector<Value> results = evaluate_node(node, operands, {&bodies, seed});
    for (size_t index = 0; index < results.size(); ++index) values[node.outputs[index]] = std::move(results[index]);
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && --readings_left[id] == 0) values[id] = {};
    }
  }

  std::vector<Value> outputs;
  for (const ValueId id : graph.outputs) outputs.push_back(values[id]);
  return outputs;
}

}  // namespace infer
