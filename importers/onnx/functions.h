#pragma once

#include <additions.pb.h>

#include <map>
#include <string>
#include <tuple>

#include "importers/onnx/node_order.h"

namespace infer::onnx_import {

/// Versions by domain; that of ai.onnx is empty.
using Opsets = std::map<std::string, int64_t, std::less<>>;

inline std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

/// A node's operator, with its domain unless that is ai.onnx.
std::string qualified_op_type(const onnx::NodeProto& node);

/// A domain that is imported twice has the higher version. Refuses a version of ai.onnx from the future.
Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);

struct Function {
  const onnx::FunctionProto* proto = nullptr;
  wire::FunctionAdditions additions;
  Opsets opsets;
  int64_t inlined_size = -1;  ///< Negative until measured.
  bool being_measured = false;
};

/// A model's own functions.
class Functions {
 public:
  Functions(const onnx::ModelProto& model, const Opsets& model_opsets);

  /// The function that a node calls, or null. Refuses one that recurses, or is past the limits on depth and size.
  const Function* called_by(const onnx::NodeProto& node) { return find_measured(node, 0); }

 private:
  const Function* find_measured(const onnx::NodeProto& node, int depth);
  int64_t measure(const NodeProtos& nodes, int depth);

  /// By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string>, Function> functions_;
  bool overloaded_ = false;
};

}  // namespace infer::onnx_import
