#pragma once

#include "core/activation.h"
#include "graph/layer.h"

namespace infer {

/// An activation that stands alone.
struct Activate {
  static constexpr std::string_view kType = "Activate";

  Activation activation;

  std::string_view name() const { return activation.name(); }
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

}  // namespace infer
