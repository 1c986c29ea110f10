#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/layer.h"

namespace infer {

/// Sums of products in Einstein's notation. Sizes of 1 broadcast, and integers wrap.
struct Einsum {
  static constexpr std::string_view kType = "Einsum";
  static constexpr Traits kTraits = {.required_inputs = Traits::kAll};

  /// A label for each axis: a letter, or for those under an ellipsis a negative number that counts from its end.
  using Term = std::vector<int>;
  struct Terms {
    std::vector<Term> inputs;
    Term output;
    std::map<int, int64_t> sizes;
  };

  std::string equation;

  /// Reads the equation for these operands, and refuses it if they do not fit.
  Terms terms(const std::vector<Shape>& shapes) const;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  double operations(const Inference& node) const;
  void describe(Params& params) const { params.add("equation", equation); }
};

}  // namespace infer
