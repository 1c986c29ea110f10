#pragma once

#include "graph/layer.h"

// Layers on sequences and optionals. A negative position counts from the end.
namespace infer {

/// No shape is known of what a sequence or an optional holds.
struct ContainerLayer {
  static constexpr Traits kTraits = {.data_dependent_shape = true, .accepts_unknown_rank = true};

  static void infer_shapes(Inference& /*node*/) {}
  static double operations(const Inference&) { return 0; }
};

/// Inputs: any number of tensors.
struct SequenceConstruct : ContainerLayer {
  static constexpr std::string_view kType = "SequenceConstruct";

  DType dtype = DType::kFloat32;

  void infer_types(Inference& node) const;
  static void evaluate(Evaluation& node);
};

/// Inputs: sequence, tensor, optional position (the end without).
struct SequenceInsert : ContainerLayer {
  static constexpr std::string_view kType = "SequenceInsert";

  static void infer_types(Inference& node);
  static void evaluate(Evaluation& node);
};

/// Inputs: sequence, optional position (the last without).
struct SequenceErase : ContainerLayer {
  static constexpr std::string_view kType = "SequenceErase";

  static void infer_types(Inference& node);
  static void evaluate(Evaluation& node);
};

/// Inputs: sequence, position.
struct SequenceAt : ContainerLayer {
  static constexpr std::string_view kType = "SequenceAt";

  static void infer_types(Inference& node);
  static void evaluate(Evaluation& node);
};

struct SequenceLength : ContainerLayer {
  static constexpr std::string_view kType = "SequenceLength";

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node) { node.set_shape(0, {}); }
  static void evaluate(Evaluation& node);
};

/// Inputs: data, and optionally a list of the parts' sizes, or one size for all but a shorter last part.
struct SplitToSequence : ContainerLayer {
  static constexpr std::string_view kType = "SplitToSequence";

  int64_t axis = 0;
  bool keep_axis = true;  ///< Only heeded without sizes, when each part is one slice.

  static void infer_types(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

struct ConcatFromSequence : ContainerLayer {
  static constexpr std::string_view kType = "ConcatFromSequence";

  int64_t axis = 0;
  bool new_axis = false;

  static void infer_types(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

/// An optional that holds its input, or nothing without one.
struct Optional : ContainerLayer {
  static constexpr std::string_view kType = "Optional";

  ValueType item;

  void infer_types(Inference& node) const;
  static void evaluate(Evaluation& node);
};

/// True of any value but an empty optional; false of an omitted input.
struct OptionalHasElement : ContainerLayer {
  static constexpr std::string_view kType = "OptionalHasElement";

  static void infer_types(Inference& node) { node.set_dtype(0, DType::kBool); }
  static void infer_shapes(Inference& node) { node.set_shape(0, {}); }
  static void evaluate(Evaluation& node);
};

/// Passes on a value that is no optional.
struct OptionalGetElement : ContainerLayer {
  static constexpr std::string_view kType = "OptionalGetElement";

  static void infer_types(Inference& node);
  static void evaluate(Evaluation& node);
};

}  // namespace infer
