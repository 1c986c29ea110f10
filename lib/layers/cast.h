#pragma once

#include "graph/layer.h"

// Layers that change how elements are represented.
namespace infer {

/// How a number becomes a float8_e8m0fnu, which holds only powers of two.
enum class PowerRounding : uint8_t { kUp, kDown, kNearest };

/// Converts between any real types, bool and strings.
struct Cast {
  static constexpr std::string_view kType = "Cast";

  DType to = DType::kFloat32;
  Overflow overflow = Overflow::kSaturate;
  PowerRounding rounding = PowerRounding::kUp;

  void infer_types(Inference& node) const;
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

/// The same bits as another type of equal width.
struct BitCast {
  static constexpr std::string_view kType = "BitCast";

  DType to = DType::kFloat32;

  void infer_types(Inference& node) const;
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

}  // namespace infer
