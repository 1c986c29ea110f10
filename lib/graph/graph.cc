#include "graph/graph.h"

#include <algorithm>

namespace infer {

ValueId Graph::add_value(std::string name, Fact fact) {
  values.push_back({std::move(name), std::move(fact)});
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::add_constant(std::string name, const Tensor& contents) {
  return add_value(std::move(name), Fact::of(contents));
}

const Fact& Graph::fact(ValueId id) const {
  require(id != kNoValue, "an input is required, but missing");
  return values[id].fact;
}

const Tensor* Graph::constant(ValueId id) const {
  return id != kNoValue && fact(id).contents.defined() ? &fact(id).contents : nullptr;
}

std::vector<const Fact*> Graph::input_facts(const Node& node) const {
  std::vector<const Fact*> facts;
  facts.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) facts.push_back(id == kNoValue ? nullptr : &fact(id));
  return facts;
}

std::string label(const Node& node) { return fmt::format("node \"{}\" ({})", node.name, node.layer.name()); }

std::vector<int> find_producers(const Graph& graph) {
  std::vector<int> producers(graph.values.size(), -1);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId id : graph.nodes[index].outputs) producers[id] = index;
  }
  return producers;
}

std::vector<std::vector<int>> find_consumers(const Graph& graph) {
  std::vector<std::vector<int>> consumers(graph.values.size());
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId id : graph.nodes[index].inputs) {
      if (id != kNoValue) consumers[id].push_back(index);
    }
  }
  return consumers;
}

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId id : graph.outputs) needed[id] = true;
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) { return needed[id]; })) continue;
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) needed[id] = true;
    }
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  for (size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id]) graph.values[id].fact.contents = {};
  }
}

}  // namespace infer
