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
}

const Function* Functions::find_measured(const onnx::NodeProto& node, int depth) {
  if (functions_.empty()) return nullptr;
  const std::string overload = overloaded_ ? additions_of<wire::NodeAdditions>(node).overload() : "";
  const auto found = functions_.find({canonical_domain(node.domain()), node.op_type(), overload});
  if (found == functions_.end()) return nullptr;
  Function& function = found->second;
  if (function.inlined_size < 0) {
    require(!function.being_measured, "the function {} is recursive: it calls itself", qualified_op_type(node));
    require(depth < kMaxFunctionDepth, "functions call each other more than {} deep", kMaxFunctionDepth);
    function.being_measured = true;
    function.inlined_size = measure(function.proto->node(), depth + 1);
  }
  return &function;
}

int64_t Functions::measure(const NodeProtos& nodes, int depth) {
  int64_t size = 0;
  for (const onnx::NodeProto& node : nodes) {
    ++size;
    if (const Function* callee = find_measured(node, depth)) size += callee->inlined_size;
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) size += measure(attribute.g().node(), depth);
    }
    require(size <= kMaxInlinedNodes, "its functions expand past the limit of {} nodes", kMaxInlinedNodes);
  }
  return size;
}

}  // namespace infer::onnx_import
