#include "importers/onnx/functions.h"

#include "core/fail.h"
#include "importers/onnx/loader_limits.h"

namespace infer::onnx_import {
namespace {

template <class Additions>
Additions additions_of(const google::protobuf::MessageLite& message) {
  Additions additions;
  require(additions.ParseFromString(message.SerializeAsString()), "the file is damaged in one of its functions");
  additions.mutable_unknown_fields()->clear();
  return additions;
}

}  // namespace

std::string qualified_op_type(const onnx::NodeProto& node) {
  return canonical_domain(node.domain()).empty() ? node.op_type() : node.domain() + "." + node.op_type();
}

Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const auto& import : imports) {
    int64_t& version = opsets[std::string(canonical_domain(import.domain()))];
    version = std::max(version, import.version());
  }
  const auto standard = opsets.find("");
  if (standard != opsets.end() && standard->second > kNewestOpset) {
    fail(ErrorKind::kUnavailable, "the model uses opset {}, but infer knows those up to {}; export it for an older one",
         standard->second, kNewestOpset);
  }
  return opsets;
}

Functions::Functions(const onnx::ModelProto& model, const Opsets& model_opsets) {
  for (const onnx::FunctionProto& proto : model.functions()) {
    Function function{&proto, additions_of<wire::FunctionAdditions>(proto), read_opsets(proto.opset_import())};
    function.opsets.insert(model_opsets.begin(), model_opsets.end());
    const std::string overload = function.additions.overload();
    overloaded_ |= !overload.empty();
    functions_.try_emplace({canonical_domain(proto.domain()), proto.name(), overload}, std::move(function));
  }
  Expansion total;
  if (!functions_.empty()) measure(model.graph().node(), 0, total);
}

const Function* Functions::find_measured(const onnx::NodeProto& node, int depth) {
  if (functions_.empty()) return nullptr;
  const std::string overload = overloaded_ ? additions_of<wire::NodeAdditions>(node).overload() : "";
  const auto found = functions_.find({canonical_domain(node.domain()), node.op_type(), overload});
  if (found == functions_.end()) return nullptr;
  Function& function = found->second;
  if (!function.expansion) {
    require(!function.being_measured, "the function {} is recursive: it calls itself", qualified_op_type(node));
    require(depth < kMaxFunctionDepth, "functions call each other more than {} deep", kMaxFunctionDepth);
    function.being_measured = true;
    Expansion expansion;
    measure(function.proto->node(), depth + 1, expansion);
    function.expansion = expansion;
  }
  return &function;
}

void Functions::measure(const NodeProtos& nodes, int depth, Expansion& total) {
  for (const onnx::NodeProto& node : nodes) {
    auto handed_down = std::ssize(node.name().empty() ? node.op_type() : node.name());
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) measure(attribute.g().node(), depth, total);
      handed_down += static_cast<int64_t>(attribute.ByteSizeLong());
    }
    if (depth > 0) {
      ++total.nodes;
      total.bytes += static_cast<int64_t>(node.ByteSizeLong());
    }
    if (const Function* callee = find_measured(node, depth)) {
      // Each of its nodes gets the caller's name in front, and may refer to the caller's attributes.
      total.nodes += callee->expansion->nodes;
      total.bytes += callee->expansion->bytes + callee->expansion->nodes * handed_down;
    }
    require(total.nodes <= kMaxInlinedNodes && total.bytes <= kMaxInlinedMebibytes << 20,
            "its functions expand past the limit of {} nodes or {} MiB", kMaxInlinedNodes, kMaxInlinedMebibytes);
  }
}

}  // namespace infer::onnx_import
