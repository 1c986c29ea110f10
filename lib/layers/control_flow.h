#pragma once

#include <optional>
#include <vector>

#include "graph/layer.h"

// Layers that run nested graphs. The inputs named here are followed by the node's captures.
namespace infer {

inline constexpr Traits kControlFlowTraits = {
    .required_inputs = 0, .data_dependent_shape = true, .accepts_unknown_rank = true};

/// What is known of a value that has one of two shapes.
std::optional<Shape> either_shape(const std::optional<Shape>& a, const std::optional<Shape>& b);

/// Input: a condition. Bodies: the one for true, the one for false.
struct If {
  static constexpr std::string_view kType = "If";
  static constexpr Traits kTraits = kControlFlowTraits;

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static double operations(const Inference&) { return 0; }
};

/// Inputs: an optional number of turns, an optional condition, the carried values. The body takes the turn's number,
/// the condition and the carried values, and gives the condition, the carried values and tensors to stack. Outputs: the
/// carried values, the stacks.
struct Loop {
  static constexpr std::string_view kType = "Loop";
  static constexpr Traits kTraits = kControlFlowTraits;

  size_t carried_count = 0;
  /// Scalars by the standard, but some exporters write bodies for vectors of one.
  Shape turn_shape;
  Shape condition_shape;
  /// For each stack, the likely shape of its layers: all there is to go by when no turn runs.
  std::vector<Shape> layer_hints;

  void infer_types(Inference& node) const;
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  static DType precision(const Inference& node) { return node.output(0).type.dtype; }
  void describe(Params& params) const { params.add("carried", carried_count); }
};

/// Inputs: the states, tensors to walk through. The body takes the states and a slice of each tensor, and gives the
/// states and tensors to stack. Outputs: the states, the stacks.
struct Scan {
  static constexpr std::string_view kType = "Scan";
  static constexpr Traits kTraits = kControlFlowTraits;

  struct Walk {
    int64_t axis = 0;
    bool backwards = false;
  };

  size_t state_count = 0;
  std::vector<Walk> inputs;
  std::vector<Walk> outputs;
  std::vector<Shape> layer_hints;  ///< As in Loop.

  void infer_types(Inference& node) const;
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const { params.add("states", state_count); }
};

/// A Scan for each entry of a batch, which is axis 0 of all its inputs and outputs. Before them comes an optional
/// input: the number of slices that each entry has. Shorter stacks are padded with zeros.
struct BatchedScan {
  static constexpr std::string_view kType = "BatchedScan";
  static constexpr Traits kTraits = kControlFlowTraits;

  Scan scan;  ///< Walks along axis 0 of an entry.

  static std::string_view name() { return Scan::kType; }
  void infer_types(Inference& node) const;
  static void infer_shapes(Inference& /*node*/) {}
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  static DType precision(const Inference& node) { return node.dtype(1); }
  void describe(Params& params) const { scan.describe(params); }
};

/// Inputs: a sequence, then more of its length or tensors. The body runs once for each position, on the sequences'
/// items and the tensors. Outputs: sequences of its results.
struct SequenceMap {
  static constexpr std::string_view kType = "SequenceMap";
  static constexpr Traits kTraits = kControlFlowTraits;

  size_t operand_count = 1;

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& /*node*/) {}
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
};

}  // namespace infer
