#pragma once

#include <span>
#include <utility>
#include <vector>

#include "backends/timvx/network.h"
#include "graph/graph.h"

namespace infer::timvx {

struct Translation {
  Network network;
  std::vector<std::pair<ValueId, Operand>> inputs;
  std::vector<Operand> outputs;  ///< Without a tensor where the result is constant or empty.
};

/// Writes some of a graph's nodes as a network that computes `outputs`. `facts` are those of a Specialization.
Translation translate(const Graph& graph, const std::vector<Fact>& facts, std::span<const Node> nodes,
                      std::span<const ValueId> outputs);

}  // namespace infer::timvx
