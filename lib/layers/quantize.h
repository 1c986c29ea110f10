#pragma once

#include "core/quantization.h"
#include "graph/layer.h"

namespace infer {

/// How the scales and zero points of a tensor are laid out. One element serves the whole tensor, whatever is said here.
struct Granularity {
  int64_t axis = 1;  ///< May count from the back.
  int64_t block_size =
      0;  ///< If 0, a vector with one for each index of the axis. Else x's shape, the axis cut in blocks.
};

/// saturate(round(x / scale) + zero_point), to any integer or small float type.
struct QuantizeLinear {
  static constexpr std::string_view kType = "QuantizeLinear";
  static constexpr Traits kTraits = {.required_inputs = 2};
  /// The zero point is optional.
  enum Input : uint8_t { kX, kScale, kZeroPoint };

  Granularity granularity;
  DType output_dtype = DType::kUndefined;    ///< If undefined, that of the zero point, or uint8.
  DType division_dtype = DType::kUndefined;  ///< What the quotient is rounded to; if undefined, the scale's type.
  bool saturate = true;                      ///< Only float8 types can do otherwise.

  void infer_types(Inference& node) const;
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  void describe(const Inference& node, Params& params) const;
};

/// (x - zero_point) * scale.
struct DequantizeLinear {
  static constexpr std::string_view kType = "DequantizeLinear";
  static constexpr Traits kTraits = {.required_inputs = 2};
  /// The zero point is optional.
  enum Input : uint8_t { kX, kScale, kZeroPoint };

  Granularity granularity;
  DType output_dtype = DType::kUndefined;  ///< If undefined, that of the scale.

  void infer_types(Inference& node) const;
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  void describe(const Inference& node, Params& params) const;
};

/// Quantises float32 to uint8 over the range of the whole tensor, widened to hold zero.
struct DynamicQuantizeLinear {
  static constexpr std::string_view kType = "DynamicQuantizeLinear";
  enum Output : uint8_t { kY, kScale, kZeroPoint };

  /// For numbers from `least`, at most 0, to `greatest`, at least 0. NaN has no say in either.
  static Quantization for_range(float least, float greatest);

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
};

}  // namespace infer
