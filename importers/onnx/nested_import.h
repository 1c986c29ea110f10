#pragma once

#include "importers/onnx/node_import.h"

namespace infer::onnx_import {

/// What the rules of operators with graphs or types among their attributes need besides.
class NestedImport : public NodeImport {
 public:
  /// Every node that a rule is given is one of these.
  static NestedImport& of(NodeImport& node) { return static_cast<NestedImport&>(node); }

  virtual ValueType value_type(std::string_view name) const = 0;

  /// Adds the nodes of a graph attribute beside this node's own, and gives that graph's outputs.
  virtual std::vector<ValueId> inline_graph(std::string_view name, const std::vector<ValueId>& inputs) = 0;

  /// Imports a graph attribute as the node's next body, given what holds for its inputs on every run. The types and
  /// shapes that the graph declares are ignored. The reference lasts until the next call.
  virtual Graph& add_body(std::string_view name, const std::vector<Fact>& inputs) = 0;
  /// The same for a graph that may never run: if a layer refuses its shapes, the body is a Refusal.
  virtual const Graph& add_branch(std::string_view name) = 0;
  /// The shapes that a graph attribute declares: hints, and no more.
  virtual std::optional<Shape> declared_input_shape(std::string_view name, int index) const = 0;
  virtual std::optional<Shape> declared_output_shape(std::string_view name, int index) const = 0;

  /// Adds a node that holds the bodies, with their captures after `inputs`.
  virtual std::vector<ValueId> add_with_bodies(Layer layer, std::vector<ValueId> inputs, size_t output_count) = 0;
};

}  // namespace infer::onnx_import
