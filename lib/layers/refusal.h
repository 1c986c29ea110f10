#pragma once

#include <string>

#include "graph/layer.h"

namespace infer {

/// Stands in for what is an error only if a run reaches it: a branch of an If that does not fit the model's shapes, or
/// a node that cannot be imported without the type of an unsupported operator's result.
struct Refusal {
  static constexpr std::string_view kType = "Refusal";
  // Keeps constant folding away, and planners from asking for shapes.
  static constexpr Traits kTraits = {.required_inputs = 0, .data_dependent_shape = true, .random = true};

  std::string stands_for;
  std::string reason;

  std::string_view name() const { return stands_for; }
  static void infer_types(Inference& /*node*/) {}
  static void infer_shapes(Inference& /*node*/) {}
  void evaluate(Evaluation& /*node*/) const { fail(ErrorKind::kInvalid, "{}", reason); }
  void describe(Params& params) const { params.add("refused", reason); }
};

}  // namespace infer
