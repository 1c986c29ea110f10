#pragma once

#include "graph/layer.h"
#include "layers/epilogue.h"
#include "layers/window.h"

namespace infer {

/// Convolution over any number of spatial axes: x [N, C, ...] by weights [M, C / group, ...].
struct Conv {
  static constexpr std::string_view kType = "Conv";
  static constexpr Traits kTraits = {.required_inputs = 2};
  /// Bias and residual are optional. The residual and the convolution's result broadcast both ways.
  enum Input : uint8_t { kX, kWeights, kBias, kResidual };

  Window window;
  int64_t group = 1;
  Epilogue epilogue;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  double operations(const Inference& node) const;
  void describe(Params& params) const;
};

/// The transposed convolution: x [N, C, ...] by weights [C, M / group, ...].
struct ConvTranspose {
  static constexpr std::string_view kType = "ConvTranspose";
  static constexpr Traits kTraits = {.required_inputs = 2};
  enum Input : uint8_t { kX, kWeights, kBias };

  Window window;
  int64_t group = 1;
  Shape output_padding;
  Shape output_shape;
  Epilogue epilogue;

  /// The window of the convolution that this one transposes: its `input` is this layer's output, and the reverse.
  /// Pads may be negative.
  std::vector<AxisWindow> axes(Dims x_shape, Dims weights_shape) const;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  double operations(const Inference& node) const;
  void describe(Params& params) const;
};

}  // namespace infer
