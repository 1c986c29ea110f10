// Records, for each layer of a quantised model that still computes on floats, why it does. Rewrites nothing.

#include <algorithm>
#include <unordered_set>

#include "graph/infer_facts.h"
#include "layers/quantize.h"
#include "passes/int8/passes.h"
#include "passes/int8/qdq.h"

namespace infer {
namespace {

bool is_quantizer(const Node& node) {
  return node.layer.is<QuantizeLinear>() || node.layer.is<DynamicQuantizeLinear>();
}

/// A layer's cost says whether it computes or only moves elements, but it needs sizes, for which any will do.
bool does_arithmetic(const Match& match, const Node& node) {
  std::vector<Fact> facts;
  std::vector<const Fact*> inputs(node.inputs.size());
  facts.reserve(node.inputs.size() + node.outputs.size());
  const auto add_fact = [&](ValueId id) {
    Fact& fact = facts.emplace_back(match.graph().fact(id));
    if (fact.shape) std::ranges::replace(*fact.shape, kUnknown, 64);
    return &fact;
  };
  for (const ValueId id : node.outputs) add_fact(id);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (node.has_input(index)) inputs[index] = add_fact(node.inputs[index]);
  }
  if (!std::ranges::all_of(facts, &Fact::has_known_shape)) return true;
  return node.layer.operations(Inference(inputs, std::span(facts).first(node.outputs.size()), &node.bodies)) > 0;
}

std::string reason_for(const Match& match, const std::unordered_set<ValueId>& quantized_next) {
  const Node& node = match.root();
  for (const ValueId id : node.inputs) {
    if (id == kNoValue || match.constant(id) != nullptr || !is_float(match.dtype(id))) continue;
    const std::string& name = match.graph().values[id].name;
    const auto dequantize = match.find<DequantizeLinear>(id);
    if (!dequantize) return fmt::format("its input \"{}\" is not quantised", name);
    if (match.constant(dequantize.input(0)) == nullptr && !quantization_of(match, *dequantize.node)) {
      return fmt::format("its input \"{}\" is not 8 bits with one constant float32 scale", name);
    }
  }
  if (!quantized_next.contains(node.outputs[0])) return "its result is not quantised to 8 bits with one constant scale";
  return fmt::format("there is no integer form of this {}", node.layer.name());
}

}  // namespace

void explain_float_layers(Rewriter& rewriter) {
  bool is_quantized = false;
  std::unordered_set<ValueId> quantized_next;
  std::unordered_set<std::string> explained;
  rewriter.sweep([&](const Match& match) {
    const Node& node = match.root();
    if (const std::optional<GroupEnd> end = quantizing_root(match)) quantized_next.insert(end->real);
    is_quantized =
        is_quantized || is_quantizer(node) || node.layer.is<DequantizeLinear>() || node.layer.type().ends_with("Int8");
  });
  if (!is_quantized) return;
  size_t noted = 0;
  rewriter.sweep([&](const Match& match) {
    for (const std::vector<Declined>& declined = match.graph().declined; noted < declined.size(); ++noted) {
      if (declined[noted].pass.starts_with("int8-"))
        explained.insert(declined[noted].nodes.begin(), declined[noted].nodes.end());
    }
    const Node& node = match.root();
    if (is_quantizer(node) || node.layer.is<DequantizeLinear>() || explained.contains(node.name)) return;
    if (!is_float(match.dtype(node.outputs[0])) || !is_float(precision_of(match.graph(), node))) return;
    if (does_arithmetic(match, node)) match.decline("stays in float: " + reason_for(match, quantized_next));
  });
}

}  // namespace infer
