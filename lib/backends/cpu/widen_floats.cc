// Each narrow value gets a float32 twin. A widened node reads and writes twins, and a Cast after it gives the narrow
// value again; those that nothing reads are removed at the end.

#include "backends/cpu/widen_floats.h"

#include <algorithm>
#include <utility>

#include "core/file.h"
#include "graph/infer_facts.h"
#include "kernels/cpu/map.h"
#include "layers/cast.h"
#include "layers/indexing.h"
#include "layers/quantize.h"

namespace infer::cpu {
namespace {

bool is_narrow(const Fact& fact) { return fact.type.dtype == DType::kFloat16 || fact.type.dtype == DType::kBfloat16; }

bool stays_narrow(const Graph& graph, const Node& node) {
  const Layer& layer = node.layer;
  // A table is better converted row by row, as it is read.
  if (layer.is<Gather>() && graph.constant(node.inputs.front()) != nullptr) return true;
  return layer.is<BitCast>() || layer.is<QuantizeLinear>() || layer.is<DequantizeLinear>();
}

Tensor widened(const Tensor& narrow, Isa isa) {
  Tensor wide(DType::kFloat32, narrow.shape());
  const MapKernel convert = select<VectorCast>(isa)(narrow.dtype(), DType::kFloat32);
  convert({.columns = narrow.size(), .inputs = {MapInput{.data = narrow.bytes(), .step = 1}}, .output = wide.bytes()});
  return wide;
}

class Widener {
 public:
  Widener(Graph& graph, Isa isa) : graph_(graph), isa_(isa), twins_(graph.values.size(), kNoValue) {}

  void run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      const bool reads_narrow =
          std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && is_narrow(graph_.fact(id)); });
      if (!reads_narrow || stays_narrow(graph_, node) || !add_widened(node)) graph_.nodes.push_back(std::move(node));
    }
    remove_dead_nodes(graph_);
  }

 private:
  ValueId add_twin(ValueId id) {
    return twins_[id] = graph_.add_value(graph_.values[id].name, {{DType::kFloat32}, graph_.fact(id).shape});
  }

  void add_cast(const Node& beside, ValueId from, ValueId to) {
    graph_.nodes.push_back({.name = graph_.values[to].name + "/cast",
                            .layer = Cast{graph_.fact(to).type.dtype},
                            .inputs = {from},
                            .outputs = {to},
                            .origins = beside.origins});
  }

  ValueId twin_of(const Node& reader, ValueId id) {
    if (twins_[id] != kNoValue) return twins_[id];
    const ValueId twin = add_twin(id);
    if (const Tensor* constant = graph_.constant(id)) {
      graph_.values[twin].fact.contents = widened(aligned(*constant), isa_);
      release_pages(*constant);
    } else {
      add_cast(reader, id, twin);
    }
    return twin;
  }

  // False if the layer's parameters tie it to the narrow type.
  bool add_widened(Node node) {
    for (ValueId& id : node.inputs) {
      if (id != kNoValue && is_narrow(graph_.fact(id))) id = twin_of(node, id);
    }
    std::vector<Fact> results;
    try {
      results = infer_outputs(node, graph_.input_facts(node));
    } catch (const Error&) {
      return false;
    }
    const std::vector<ValueId> outputs = node.outputs;
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (results[index].type != graph_.fact(outputs[index]).type) node.outputs[index] = add_twin(outputs[index]);
    }
    graph_.nodes.push_back(node);
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (node.outputs[index] != outputs[index]) add_cast(node, node.outputs[index], outputs[index]);
    }
    return true;
  }

  Graph& graph_;
  Isa isa_;
  std::vector<ValueId> twins_;
};

}  // namespace

void widen_floats(Graph& graph, Isa isa) {
  if (std::ranges::any_of(graph.values, is_narrow, &ValueInfo::fact)) Widener(graph, isa).run();
}

}  // namespace infer::cpu
