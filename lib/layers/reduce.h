#pragma once

#include <optional>
#include <vector>

#include "core/operations.h"
#include "graph/layer.h"

// Layers that combine the elements along axes.
namespace infer {

/// Inputs: data, optional axes. NaN wins in kMin and kMax.
struct Reduce {
  static constexpr std::string_view kType = "Reduce";
  static constexpr Traits kTraits = {.shape_inputs = {1}};

  ReduceOp op = ReduceOp::kSum;
  bool keep_dims = true;
  bool noop_with_empty_axes = false;  ///< Whether no axes means none of them, or all.

  /// For each axis of the data, whether it is reduced; nothing until that is known.
  std::optional<std::vector<bool>> reduced_axes(const Inference& node) const;

  std::string_view name() const;
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(const Inference& node, Params& params) const;
};

/// ArgMax or ArgMin. NaN wins in both.
struct ArgReduce {
  static constexpr std::string_view kType = "ArgReduce";

  bool largest = true;
  int64_t axis = 0;
  bool keep_dims = true;
  bool last_index = false;  ///< Which of equal elements is chosen.

  std::string_view name() const { return largest ? "ArgMax" : "ArgMin"; }
  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference& node);
  void describe(Params& params) const;
};

/// 1 at the first largest element, 0 elsewhere.
struct Hardmax {
  static constexpr std::string_view kType = "Hardmax";

  int64_t axis = -1;
  bool through_last_axis = false;  ///< Whether `axis` and all after it count as one.

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

enum class CumulativeOp : uint8_t { kSum, kProd, kLogSumExp };

/// Running results along an axis. Inputs: data, axis.
struct Cumulative {
  static constexpr std::string_view kType = "Cumulative";
  static constexpr Traits kTraits = {.required_inputs = 2, .shape_inputs = {1}};

  CumulativeOp op = CumulativeOp::kSum;
  bool exclusive = false;
  bool reverse = false;

  std::string_view name() const;
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

}  // namespace infer
