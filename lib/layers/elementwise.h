#pragma once

#include "core/activation.h"
#include "core/operations.h"
#include "graph/layer.h"

// Layers whose results each depend on one element of every input. Inputs broadcast as in NumPy.
namespace infer {

/// A function of one element that is no Activation.
struct Unary {
  static constexpr std::string_view kType = "Unary";

  UnaryOp op = UnaryOp::kAbs;
  float alpha = 0;
  float beta = 0;

  /// The function on real numbers; true is 1.
  double operator()(double x) const;

  std::string_view name() const;
  void infer_types(Inference& node) const;
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

/// activation(a op b). Inputs: a, b.
struct Binary {
  static constexpr std::string_view kType = "Binary";
  static constexpr Traits kTraits = {.required_inputs = 2};

  BinaryOp op = BinaryOp::kAdd;
  Activation activation;  ///< Only for a float result.

  std::string_view name() const;
  void infer_types(Inference& node) const;
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

/// Inputs: condition, the values where it holds, the values elsewhere.
struct Where {
  static constexpr std::string_view kType = "Where";
  static constexpr Traits kTraits = {.required_inputs = 3};

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static DType precision(const Inference& node) { return node.dtype(1); }
};

/// min(max(x, low), high). Inputs: x, and the optional single values low and high.
struct Clip {
  static constexpr std::string_view kType = "Clip";

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
};

}  // namespace infer
