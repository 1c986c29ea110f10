#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace infer {

/// Applies a node's type and shape rules to the given facts (null for an omitted input). A refusal names the node.
/// Nothing is known of the outputs if an input's type is not, as after an unsupported operator.
std::vector<Fact> infer_outputs(const Node& node, std::span<const Fact* const> inputs);

/// Infers the facts of one node's outputs from those that the graph holds, nested graphs included. Contents that the
/// shape rule gives are not kept, since only constants have them in a graph.
void infer_node(Graph& graph, Node& node);

/// Does so for every node, from the facts of the inputs and constants.
void infer_facts(Graph& graph);

/// A node's cost, or 0 while a size is unknown.
double count_operations(const Graph& graph, const Node& node);
DType precision_of(const Graph& graph, const Node& node);
Params params_of(const Graph& graph, const Node& node);

}  // namespace infer
