#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "backends/openvino/target.h"
#include "graph/graph.h"

namespace ov {
class Model;
}

namespace infer::openvino {

/// A graph as an OpenVINO model.
struct Translation {
  std::shared_ptr<ov::Model> model;  ///< Null if nothing is left to compute.
  std::vector<size_t> inputs;        ///< For each of the model's inputs, the position of the graph's.
  /// For each of the graph's outputs: its contents, or an undefined tensor if it is the model's next output.
  std::vector<Tensor> constant_outputs;
  /// The model's next outputs are the Step::index_range of these nodes. Any after those are fences, which nobody reads.
  std::vector<int> indexing_nodes;
};

/// `facts` are by value. Refuses those that leave open a size that a rule or the target must know.
Translation translate(const Graph& graph, std::vector<Fact> facts, const Target& target);

/// The node behind the first operation that a text of OpenVINO's names, or -1.
int node_named_in(std::string_view text, const Graph& graph);

/// Throws OpenVINO's exception as our error, naming the node if the message does.
[[noreturn]] void rethrow_vendor_error(const std::exception& error, const Graph& graph, int node = -1);

}  // namespace infer::openvino
