#pragma once

#include "graph/layer.h"

// Layers on sequences and optionals. A negative position counts from the end.
namespace infer {

/// No shape is known of what a sequence or an optional holds.
template <size_t kRequiredInputs>
struct ContainerLayer {
  static constexpr Traits kTraits = {
      .required_inputs = kRequiredInputs, .data_dependent_shape = true, .accepts_unknown_rank = true};

  static void infer_shapes(Inference& /*node*/) {}
  static double operations(const Inference&) { return 0; }
};

/// Inputs: any number of tensors.
struct SequenceConstruct : ContainerLayer<Traits::kAll> {
  static constexpr std::string_view kType = "SequenceConstruct";

  DType dtype = DType::kFloat32;

  void infer_types(Inference& node) const;
  static void evaluate(Evaluation& node);
};

/// Inputs: sequence, tensor, optional position (the end without).
struct SequenceInsert : ContainerLayer<2> {
  static constexpr std::string_view kType = "SequenceInsert";

  static void infer_types(Inference& node);
  static void evaluate(Evaluation& node);
};

/// Inputs: sequence, optional position (the last without).
struct SequenceErase : ContainerLayer<1> {
  static constexpr std::string_view kType = "SequenceErase";

  static void infer_types(Inference& node);
  static void evaluate(Evaluation& node);
};

/// Inputs: sequence, position.
struct SequenceAt : ContainerLayer<2> {
  static constexpr std::string_view kType = "SequenceAt";

  static void infer_types(Inference& node);
  static void evaluate(Evaluation& node);
};

struct SequenceLength : ContainerLayer<1> {
  static constexpr std::string_view kType = "SequenceLength";

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node) { node.set_shape(0, {}); }
  static void evaluate(Evaluation& node);
};

/// Inputs: data, and optionally a list of the parts' sizes, or one size for all but a shorter last part.
struct SplitToSequence : ContainerLayer<1> {
  static constexpr std::string_view kType = "SplitToSequence";

  int64_t axis = 0;
  bool keep_axis = true;  ///< Only heeded without sizes, when each part is one slice.

  static void infer_types(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

struct ConcatFromSequence : ContainerLayer<1> {
  static constexpr std::string_view kType = "ConcatFromSequence";

  int64_t axis = 0;
  bool new_axis = false;

  static void infer_types(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

/// An optional that holds its input, or nothing without one.
struct Optional : ContainerLayer<0> {
  static constexpr std::string_view kType = "Optional";

  ValueType item;

  void infer_types(Inference& node) const;
  static void evaluate(Evaluation& node);
};

/// True of any value but an empty optional; false of an omitted input.
struct OptionalHasElement : ContainerLayer<0> {
  static constexpr std::string_view kType = "OptionalHasElement";

  static void infer_types(Inference& node) { node.set_dtype(0, DType::kBool); }
  static void infer_shapes(Inference& node) { node.set_shape(0, {}); }
  static void evaluate(Evaluation& node);
};

/// Passes on a value that is no optional.
struct OptionalGetElement : ContainerLayer<1> {
  static constexpr std::string_view kType = "OptionalGetElement";

  static void infer_types(Inference& node);
  static void evaluate(Evaluation& node);
};

}  // namespace infer
