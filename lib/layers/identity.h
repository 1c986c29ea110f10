#pragma once

#include "graph/layer.h"

namespace infer {

/// Passes on a value of any kind.
struct Identity {
  static constexpr std::string_view kType = "Identity";
  static constexpr Traits kTraits = {.accepts_unknown_rank = true};

  static void infer_types(Inference& node) { node.set_type(0, node.input(0).type); }
  static void infer_shapes(Inference& node) {
    if (const std::optional<Shape>& shape = node.input(0).shape) node.set_shape(0, *shape);
  }
  static void evaluate(Evaluation& node) { node.set_output(0, node.input_value(0)); }
  static double operations(const Inference& /*node*/) { return 0; }
};

}  // namespace infer
