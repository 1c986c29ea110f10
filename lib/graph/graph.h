#pragma once

#include <string>
#include <vector>

#include "graph/layer.h"

namespace infer {

/// An index into Graph::values.
using ValueId = int32_t;
/// An optional input that is left out.
inline constexpr ValueId kNoValue = -1;

struct ValueInfo {
  std::string name;
  Fact fact;
};

struct Graph;

struct Node {
  std::string name;
  Layer layer;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;      ///< Never kNoValue: an output that the model skips is a value that nothing reads.
  std::vector<std::string> origins;  ///< The ONNX nodes that this one stands for.
  /// Nested graphs see nothing around them. What any of them captures is appended, in one order, to the inputs of the
  /// node and of each body.
  std::vector<Graph> bodies;

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  bool has_input(size_t index) const { return input(index) != kNoValue; }
};

/// A rewrite that nearly applied.
struct Declined {
  std::string pass;
  std::vector<std::string> nodes;
  std::string reason;
};

/// Nodes in an order in which they can run, over single-assignment values. A value is an input, a node's output or a
/// constant: one whose contents are known. Copying a graph shares its layers and constants.
struct Graph {
  std::vector<ValueInfo> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Declined> declined;

  ValueId add_value(std::string name, Fact fact = {});
  ValueId add_constant(std::string name, const Tensor& contents);

  /// Refuses kNoValue.
  const Fact& fact(ValueId id) const;
  /// Null if the value is omitted or not constant. Never change one: it may be shared.
  const Tensor* constant(ValueId id) const;
  /// Null where an input is omitted.
  std::vector<const Fact*> input_facts(const Node& node) const;
};

/// How errors name a node: `node "conv1" (Conv)`.
std::string label(const Node& node);

/// For each value, the index of the node that computes it, or -1.
std::vector<int> find_producers(const Graph& graph);
/// For each value, the indices of the nodes that read it, in order, once for each reading.
std::vector<std::vector<int>> find_consumers(const Graph& graph);

/// Removes the nodes that no output depends on, and lets go of the constants that nothing reads. Ids stay valid.
void remove_dead_nodes(Graph& graph);

}  // namespace infer
