#include <algorithm>

#include "importers/onnx/edit/proto_edits.h"
#include "importers/onnx/scope.h"

namespace infer::onnx_import {
namespace {

/// One call of a function: turns the names and attributes of its body into the caller's.
class Call {
 public:
  Call(const onnx::NodeProto& call, const Function& function)
      : call_(call), function_(function), prefix_(call.name() + "/") {
    const onnx::FunctionProto& proto = *function.proto;
    for (int index = 0; index < proto.input_size(); ++index) {
      names_[proto.input(index)] = index < call.input_size() ? call.input(index) : "";
    }
    for (int index = 0; index < std::min(call.output_size(), proto.output_size()); ++index) {
      if (!call.output(index).empty()) names_.emplace(proto.output(index), call.output(index));
    }
  }

  NodeProtos body() const {
    const onnx::FunctionProto& proto = *function_.proto;
    NodeProtos nodes = proto.node();
    for (onnx::NodeProto& node : nodes) bind(node);
    // An output may be an input too, or be given twice.
    for (int index = 0; index < std::min(call_.output_size(), proto.output_size()); ++index) {
      const std::string source = renamed(proto.output(index));
      if (call_.output(index).empty() || call_.output(index) == source) continue;
      onnx::NodeProto& copy = *nodes.Add();
      copy.set_op_type("Identity");
      copy.add_input(source);
      copy.add_output(call_.output(index));
    }
    return nodes;
  }

 private:
  std::string renamed(const std::string& name) const {
    const auto found = names_.find(name);
    return found != names_.end() ? found->second : name.empty() ? name : prefix_ + name;
  }

  const onnx::AttributeProto* argument(const std::string& name) const {
    if (const onnx::AttributeProto* given = attribute_of(call_, name)) return given;
    const auto& defaults = function_.additions.default_attribute();
    const auto found = std::ranges::find(defaults, name, &onnx::AttributeProto::name);
    return found != defaults.end() ? &*found : nullptr;
  }

  void bind(onnx::NodeProto& node) const {
    for (std::string& name : *node.mutable_input()) name = renamed(name);
    for (std::string& name : *node.mutable_output()) name = renamed(name);
    for (int index = node.attribute_size() - 1; index >= 0; --index) {
      onnx::AttributeProto& attribute = *node.mutable_attribute(index);
      if (attribute.ref_attr_name().empty()) {
        if (attribute.has_g()) bind(*attribute.mutable_g());
      } else if (const onnx::AttributeProto* value = argument(attribute.ref_attr_name())) {
        const std::string name = attribute.name();
        attribute = *value;
        attribute.set_name(name);
      } else {
        node.mutable_attribute()->DeleteSubrange(index, 1);
      }
    }
  }

  void bind(onnx::GraphProto& graph) const {
    for (auto* values : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
      for (auto& value : *values) value.set_name(renamed(value.name()));
    }
    for (auto& tensor : *graph.mutable_initializer()) tensor.set_name(renamed(tensor.name()));
    for (auto& tensor : *graph.mutable_sparse_initializer()) {
      tensor.mutable_values()->set_name(renamed(tensor.values().name()));
    }
    for (onnx::NodeProto& node : *graph.mutable_node()) bind(node);
  }

  const onnx::NodeProto& call_;
  const Function& function_;
  std::string prefix_;
  std::unordered_map<std::string, std::string> names_;
};

class Inliner {
 public:
  explicit Inliner(const onnx::ModelProto& model)
      : opsets(read_opsets(model.opset_import())), functions_(model, opsets) {}

  void expand(onnx::GraphProto& graph, const std::string& prefix) {
    NodeProtos nodes;
    nodes.Swap(graph.mutable_node());
    append(nodes, prefix, *graph.mutable_node());
  }

  /// The model's, and those that only its functions import.
  Opsets opsets;

 private:
  void append(NodeProtos& nodes, const std::string& prefix, NodeProtos& out) {
    for (const int position : running_order(nodes)) {
      onnx::NodeProto& node = nodes[position];
      if (std::ranges::all_of(node.output(), &std::string::empty)) continue;
      node.set_name(
          names_.unique(prefix + (node.name().empty() ? fmt::format("{}#{}", node.op_type(), position) : node.name())));
      if (const Function* function = functions_.called_by(node)) {
        opsets.insert(function->opsets.begin(), function->opsets.end());
        NodeProtos body = Call(node, *function).body();
        append(body, node.name() + "/", out);
        continue;
      }
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) expand(*attribute.mutable_g(), prefix);
      }
      *out.Add() = std::move(node);
    }
  }

  Functions functions_;
  NodeNames names_;
};

}  // namespace

void inline_functions(onnx::ModelProto& model) {
  Inliner inliner(model);
  inliner.expand(*model.mutable_graph(), "");
  model.clear_functions();
  model.clear_opset_import();
  for (const auto& [domain, version] : inliner.opsets) {
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
}

}  // namespace infer::onnx_import
