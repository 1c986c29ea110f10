#pragma once

#include <additions.pb.h>

#include <map>
#include <optional>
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

/// What inlining makes of some nodes. The bytes are those of names and attributes, which every call copies.
struct Expansion {
  int64_t nodes = 0;
  int64_t bytes = 0;
};

struct Function {
  const onnx::FunctionProto* proto = nullptr;
  wire::FunctionAdditions additions;
  Opsets opsets;
  std::optional<Expansion> expansion;  ///< Once it is measured.
  bool being_measured = false;
};

/// A model's own functions.
class Functions {
 public:
  /// Refuses a model whose calls recurse, or are past the limits on depth and size.
  Functions(const onnx::ModelProto& model, const Opsets& model_opsets);

  /// The function that a node calls, or null.
  const Function* called_by(const onnx::NodeProto& node) { return find_measured(node, 0); }

 private:
  const Function* find_measured(const onnx::NodeProto& node, int depth);
  /// Adds to `total`. At depth 0, outside any function, only calls count.
  void measure(const NodeProtos& nodes, int depth, Expansion& total);

  /// By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string>, Function> functions_;
  bool overloaded_ = false;
};

}  // namespace infer::onnx_import
