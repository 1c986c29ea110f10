#pragma once

#include <string>

#include "graph/graph.h"

namespace infer {

/// Stands in for an operator that cannot run, so that the rest of the model can still be shown.
struct Unsupported {
  static constexpr std::string_view kType = "Unsupported";
  // Keeps constant folding away.
  static constexpr Traits kTraits = {.required_inputs = 0, .random = true};

  std::string op_type;  ///< With its domain, unless that is ai.onnx.
  std::string reason;

  std::string_view name() const { return op_type; }
  static void infer_types(Inference& /*node*/) {}
  static void infer_shapes(Inference& /*node*/) {}
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const { params.add("unsupported", reason); }
};

/// Throws one error that lists all the unsupported operators of a graph, nested ones too, if there are any.
void require_supported(const Graph& graph);

}  // namespace infer
