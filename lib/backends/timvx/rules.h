#pragma once

#include <optional>
#include <string>

#include "backends/timvx/network.h"
#include "core/function_ref.h"
#include "graph/graph.h"

namespace infer::timvx {

/// Why a node is not taken, if it is not.
using Objection = std::optional<std::string>;

/// A node as its rule sees it. All shapes are known.
struct Step {
  Network& network;
  const Graph& graph;
  const Node& node;
  const std::vector<Fact>& facts;  ///< By value.
  Quantization wanted;             ///< The meaning under which the result will be read.
  /// An input under the meaning that it happens to have.
  FunctionRef<Operand(size_t)> input;

  const Shape& input_shape(size_t index) const { return *facts[node.inputs[index]].shape; }
  const Shape& output_shape() const { return *facts[node.outputs[0]].shape; }
};

Objection why_declined(const Graph& graph, const Node& node);

/// Whether a node only selects among the levels of its inputs.
bool only_moves(const Node& node);

/// Writes a node that was not declined, and gives its result.
Operand add_node(const Step& step);

}  // namespace infer::timvx
