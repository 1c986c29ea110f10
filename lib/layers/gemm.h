#pragma once

#include "graph/layer.h"
#include "layers/epilogue.h"

namespace infer {

/// epilogue(alpha * A B + beta * C). B is a matrix. A may have any rank from 1 on unless it is transposed: its leading
/// axes are the rows. The epilogue's channels are the columns.
struct Gemm {
  static constexpr std::string_view kType = "Gemm";
  static constexpr Traits kTraits = {.required_inputs = 2};
  /// C and the residual are optional. C broadcasts to the result; the residual and the result broadcast both ways.
  enum Input : uint8_t { kA, kB, kC, kResidual };

  bool trans_a = false;
  bool trans_b = false;
  float alpha = 1;
  float beta = 1;
  Epilogue epilogue;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  double operations(const Inference& node) const;
  /// constB, constC, have_bias and real_ndims_C follow from the inputs, so they cannot go stale.
  void describe(const Inference& node, Params& params) const;
};

/// NumPy's matmul, times alpha.
struct MatMul {
  static constexpr std::string_view kType = "MatMul";
  static constexpr Traits kTraits = {.required_inputs = 2};

  float alpha = 1;

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const;
};

}  // namespace infer
