#pragma once

#include "graph/layer.h"

namespace infer {

/// (x - offset) * scale, each step rounded to the type of x. Unlike a ScaleShift it is never merged with anything: the
/// thresholds of the trees that follow lie between values that were rounded in just this way. Inputs: x, and the
/// vectors offset and scale, which have one value or one for each position on the last axis.
struct Standardize {
  static constexpr std::string_view kType = "Standardize";
  static constexpr Traits kTraits = {.required_inputs = 3};

  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
};

}  // namespace infer
