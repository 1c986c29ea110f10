#pragma once

#include "graph/layer.h"
#include "layers/epilogue.h"

namespace infer {

/// An epilogue that stands alone: what Add, Sub, Mul or Div by a scalar or per-channel constant becomes.
struct ScaleShift {
  static constexpr std::string_view kType = "ScaleShift";

  int axis = 1;  ///< Of the channels, counted from the front. Ignored if scale and shift are the same for all.
  Epilogue epilogue;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const;
};

/// epilogue((x - mean) / sqrt(variance + epsilon) * scale + bias), along axis 1. A vector is a batch of one channel.
struct BatchNormalization {
  static constexpr std::string_view kType = "BatchNormalization";
  static constexpr Traits kTraits = {.required_inputs = 5};
  enum Input : uint8_t { kX, kScale, kBias, kMean, kVariance };

  float epsilon = 1e-5F;
  Epilogue epilogue;

  /// The whole layer as one epilogue, given its parameters.
  Epilogue folded(const Tensor& scale, const Tensor& bias, const Tensor& mean, const Tensor& variance) const;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const;
};

/// What BatchNormalization computes in training mode, from x and the running mean and variance.
struct BatchStatistics {
  static constexpr std::string_view kType = "BatchStatistics";
  static constexpr Traits kTraits = {.required_inputs = 3};
  enum Output : uint8_t { kRunningMean, kRunningVariance, kMean, kVariance, kOutputCount };

  float momentum = 0.9F;

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const;
};

}  // namespace infer
