#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "graph/graph.h"
#include "importers/onnx/functions.h"
#include "importers/onnx/model_file.h"

namespace infer::onnx_import {

/// Gives each node of a model a name of its own.
struct NodeNames {
  std::unordered_map<std::string, int> uses;

  /// `wanted`, numbered if another node has that name.
  std::string unique(const std::string& wanted);
};

/// What all the graphs of one model share while they are imported.
struct ModelImport {
  ModelFile& file;
  Functions functions;
  NodeNames node_names;
  int64_t inlined_nodes = 0;
};

/// A graph under construction.
struct GraphImport {
  ModelImport& model;
  GraphImport* outer = nullptr;
  Graph graph;
  /// Constants that a session may replace.
  std::unordered_set<ValueId> overridable;
  /// The values of the outer graph that this one reads, and their ids here.
  std::map<ValueId, ValueId> captures;

  /// The id here of a value of `owner`, which is this graph or one around it.
  ValueId reach(const GraphImport& owner, ValueId id);
};

struct Scope;

struct Attribute {
  std::string_view name;
  const onnx::AttributeProto* proto;
  const Scope* scope;  ///< Where it was written, and so what a graph in it can see.
};
using Attributes = std::vector<Attribute>;

/// Null if there is none.
const Attribute* find_attribute(const Attributes& attributes, std::string_view name);

/// The names of one ONNX graph, or of one call of a function, which adds its nodes to the caller's graph.
struct Scope {
  GraphImport& target;
  const Opsets& opsets;
  const Scope* outer = nullptr;
  const Attributes* arguments = nullptr;  ///< Of the call that this is in.
  int call_depth = 0;
  int graph_depth = 0;
  std::string prefix;  ///< Sets the names of one call apart from those of another.
  /// kNoValue for an input that a call omits.
  std::unordered_map<std::string_view, ValueId> values;
  std::unordered_map<std::string_view, const onnx::TypeProto*> declared_types;

  void define(std::string_view name, ValueId id);
  /// Captures the value if it belongs to an outer graph. Refuses a name that nothing defines.
  ValueId find(std::string_view name) const;
};

}  // namespace infer::onnx_import
