#include "importers/onnx/node_order.h"

#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"

namespace infer::onnx_import {
namespace {

using Names = std::vector<std::string_view>;

void append_captures(const onnx::GraphProto& graph, Names& names) {
  std::unordered_set<std::string_view> own;
  Names read;
  for (const auto& input : graph.input()) own.insert(input.name());
  for (const auto& tensor : graph.initializer()) own.insert(tensor.name());
  for (const auto& tensor : graph.sparse_initializer()) own.insert(tensor.values().name());
  for (const auto& node : graph.node()) {
    own.insert(node.output().begin(), node.output().end());
    append_reads(node, read);
  }
  for (const auto& output : graph.output()) read.push_back(output.name());
  for (const std::string_view name : read) {
    if (own.insert(name).second) names.push_back(name);
  }
}

}  // namespace

void append_reads(const onnx::NodeProto& node, Names& names) {
  names.insert(names.end(), node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) append_captures(attribute.g(), names);
  }
}

std::vector<int> running_order(const NodeProtos& nodes) {
  std::unordered_map<std::string_view, int> producers(nodes.size());
  for (int position = 0; position < nodes.size(); ++position) {
    for (const std::string& name : nodes[position].output()) {
      if (!name.empty()) producers.emplace(name, position);
    }
  }

  // A depth-first walk on stacks of its own. The names that the open nodes still wait for lie in one list.
  enum class State : uint8_t { kNew, kOpen, kPlaced };
  struct OpenNode {
    int position;
    size_t first_name;
  };
  std::vector<State> states(nodes.size(), State::kNew);
  std::vector<OpenNode> path;
  Names awaited;
  const auto open = [&](int position) {
    if (states[position] != State::kNew) return;
    states[position] = State::kOpen;
    path.push_back({position, awaited.size()});
    append_reads(nodes[position], awaited);
  };

  std::vector<int> order;
  order.reserve(nodes.size());
  for (int root = 0; root < nodes.size(); ++root) {
    open(root);
    while (!path.empty()) {
      if (awaited.size() == path.back().first_name) {
        states[path.back().position] = State::kPlaced;
        order.push_back(path.back().position);
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(awaited.back());
      awaited.pop_back();
      if (producer == producers.end()) continue;
      require(states[producer->second] != State::kOpen, "the graph has a cycle: \"{}\" depends on itself",
              producer->first);
      open(producer->second);
    }
  }
  return order;
}

}  // namespace infer::onnx_import
