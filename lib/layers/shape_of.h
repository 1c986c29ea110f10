#pragma once

#include <limits>

#include "graph/layer.h"

// Layers that read nothing of their input but its shape.
namespace infer {

/// ONNX's Shape: the sizes of the axes from `start` up to `end`, which count from the back if negative.
struct ShapeOf {
  static constexpr std::string_view kType = "Shape";
  static constexpr Traits kTraits = {.reads_only_shapes = true, .accepts_unknown_rank = true};

  int64_t start = 0;
  int64_t end = std::numeric_limits<int64_t>::max();

  /// The part of `shape` that it gives.
  Dims select(Dims shape) const;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// ONNX's Size: the number of elements.
struct SizeOf {
  static constexpr std::string_view kType = "Size";
  static constexpr Traits kTraits = {.reads_only_shapes = true, .accepts_unknown_rank = true};

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static double operations(const Inference&) { return 0; }
};

}  // namespace infer
