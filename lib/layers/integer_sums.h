#pragma once

#include "graph/layer.h"
#include "layers/window.h"

// Exact int32 sums of products of 8-bit operands, any of which may come at run time. Where the weights are constant,
// a pass makes a ConvInt8 or an InnerProductInt8 of them.
namespace infer {

/// NumPy's matmul of a - a_zero_point and b - b_zero_point.
struct MatMulInteger {
  static constexpr std::string_view kType = "MatMulInteger";
  static constexpr Traits kTraits = {.required_inputs = 2};
  /// The optional zero points broadcast to their operands, but a vector for a has one for each row.
  enum Input : uint8_t { kA, kB, kAZeroPoint, kBZeroPoint };

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static double operations(const Inference& node);
};

/// The convolution of x - x_zero_point by weights - weight_zero_point.
struct ConvInteger {
  static constexpr std::string_view kType = "ConvInteger";
  static constexpr Traits kTraits = {.required_inputs = 2};
  /// The zero points are optional. The weights may have one for each output channel.
  enum Input : uint8_t { kX, kWeights, kXZeroPoint, kWeightZeroPoint };

  Window window;
  int64_t group = 1;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const;
};

}  // namespace infer
