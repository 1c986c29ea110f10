#pragma once

#include <optional>

#include "graph/layer.h"

// Layers that read or write where their data says. Negative indices count from the end; others outside are refused.
namespace infer {

/// Whole slices along an axis. Inputs: data, indices.
struct Gather {
  static constexpr std::string_view kType = "Gather";
  static constexpr Traits kTraits = {.required_inputs = 2};

  int64_t axis = 0;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// One element for each index, which replaces its own position on `axis`. Inputs: data, indices.
struct GatherElements {
  static constexpr std::string_view kType = "GatherElements";
  static constexpr Traits kTraits = {.required_inputs = 2};

  int64_t axis = 0;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// One slice for each tuple along the last axis of the indices. Inputs: data, indices.
struct GatherND {
  static constexpr std::string_view kType = "GatherND";
  static constexpr Traits kTraits = {.required_inputs = 2};

  int64_t batch_dims = 0;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// How an update meets the element that is there.
enum class ScatterReduction : uint8_t { kNone, kAdd, kMul, kMin, kMax, kMean };

/// The reverse of GatherElements. Inputs: data, indices, updates.
struct ScatterElements {
  static constexpr std::string_view kType = "ScatterElements";
  static constexpr Traits kTraits = {.required_inputs = 3};

  int64_t axis = 0;
  ScatterReduction reduction = ScatterReduction::kNone;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  double operations(const Inference& node) const;
  void describe(Params& params) const;
};

/// The reverse of GatherND. Inputs: data, indices, updates.
struct ScatterND {
  static constexpr std::string_view kType = "ScatterND";
  static constexpr Traits kTraits = {.required_inputs = 3};

  ScatterReduction reduction = ScatterReduction::kNone;

  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  double operations(const Inference& node) const;
  void describe(Params& params) const;
};

/// Writes a run of positions into a cache. Inputs: cache, update, optional first position for each of the batch.
struct TensorScatter {
  static constexpr std::string_view kType = "TensorScatter";
  static constexpr Traits kTraits = {.required_inputs = 2};

  int64_t axis = -2;
  bool circular = false;

  /// Where an update of `count` positions begins in a cache of `length`; refuses one that does not fit.
  int64_t first_position(int64_t index, int64_t count, int64_t length) const;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// Reverses the beginning of each sequence. Inputs: data, lengths.
struct ReverseSequence {
  static constexpr std::string_view kType = "ReverseSequence";
  static constexpr Traits kTraits = {.required_inputs = 2};

  bool batch_first = false;  ///< Else axis 0 is time and axis 1 the batch.

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// Inputs: indices, depth, the pair of values off and on. An index out of range turns nothing on.
struct OneHot {
  static constexpr std::string_view kType = "OneHot";
  static constexpr Traits kTraits = {.required_inputs = 3, .shape_inputs = {1}};

  int64_t axis = -1;
  bool negative_indices = true;  ///< Whether they count from the end, or are out of range.

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// The slices for which a condition holds. Inputs: data, condition.
struct Compress {
  static constexpr std::string_view kType = "Compress";
  static constexpr Traits kTraits = {.required_inputs = 2, .data_dependent_shape = true};

  std::optional<int64_t> axis;  ///< None flattens the data.

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// The coordinates of the elements that are not zero, one row for each axis.
struct NonZero {
  static constexpr std::string_view kType = "NonZero";
  static constexpr Traits kTraits = {.data_dependent_shape = true};

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
};

/// Inputs: data, k. Outputs: values, indices; always sorted, equal values by index. NaN counts as the largest.
struct TopK {
  static constexpr std::string_view kType = "TopK";
  static constexpr Traits kTraits = {.required_inputs = 2, .shape_inputs = {1}};

  int64_t axis = -1;
  bool largest = true;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const;
};

/// Outputs: the distinct slices, where each first occurs, which of them each slice of the input is, their counts.
struct Unique {
  static constexpr std::string_view kType = "Unique";
  static constexpr Traits kTraits = {.data_dependent_shape = true};

  std::optional<int64_t> axis;  ///< None flattens the data.
  bool sorted = true;           ///< Else in the order of first occurrence.

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

}  // namespace infer
