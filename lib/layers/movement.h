#pragma once

#include <optional>
#include <vector>

#include "graph/layer.h"

// Layers that move elements of any type to places that shapes alone decide. Axes may be negative.
namespace infer {

/// Inputs: data, shape. One size may be -1, for what is left.
struct Reshape {
  static constexpr std::string_view kType = "Reshape";
  static constexpr Traits kTraits = {.required_inputs = 2, .shape_inputs = {1}, .accepts_unknown_rank = true};

  bool allow_zero = false;  ///< Else a 0 stands for the input's size on that axis.

  void infer_shapes(Inference& node) const;
  static void evaluate(Evaluation& node);
  static double operations(const Inference&) { return 0; }
};

/// A matrix whose rows are the axes before `axis`.
struct Flatten {
  static constexpr std::string_view kType = "Flatten";

  int64_t axis = 1;

  void infer_shapes(Inference& node) const;
  static void evaluate(Evaluation& node);
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// Inputs: data, optional axes (all of size 1 without).
struct Squeeze {
  static constexpr std::string_view kType = "Squeeze";
  static constexpr Traits kTraits = {.shape_inputs = {1}};

  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static double operations(const Inference&) { return 0; }
};

/// Inputs: data, axes.
struct Unsqueeze {
  static constexpr std::string_view kType = "Unsqueeze";
  static constexpr Traits kTraits = {.required_inputs = 2, .shape_inputs = {1}};

  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static double operations(const Inference&) { return 0; }
};

struct Transpose {
  static constexpr std::string_view kType = "Transpose";

  std::vector<int64_t> perm;  ///< For each output axis, the input's. Empty reverses them.

  /// `perm`, checked and spelled out.
  std::vector<int> permutation(int rank) const;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

struct Concat {
  static constexpr std::string_view kType = "Concat";
  static constexpr Traits kTraits = {.required_inputs = Traits::kAll};

  int64_t axis = 0;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// Inputs: data, optional sizes. Without them the parts are equal, but for a shorter last one.
struct Split {
  static constexpr std::string_view kType = "Split";
  static constexpr Traits kTraits = {.shape_inputs = {1}};

  int64_t axis = 0;

  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// The positions that a Slice takes from one axis.
struct AxisRange {
  int64_t first = 0;
  int64_t count = 0;  ///< May be kUnknown, as `first` then is meaningless.
  int64_t step = 1;
};

/// Inputs: data, starts, ends, optional axes, optional steps.
struct Slice {
  static constexpr std::string_view kType = "Slice";
  static constexpr Traits kTraits = {.required_inputs = 3, .shape_inputs = {1, 2, 3, 4}};

  /// One for each axis of the data.
  static std::vector<AxisRange> ranges(const Inference& node);

  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static double operations(const Inference&) { return 0; }
};

/// Inputs: data, a shape to broadcast it with.
struct Expand {
  static constexpr std::string_view kType = "Expand";
  static constexpr Traits kTraits = {.required_inputs = 2, .shape_inputs = {1}};

  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static double operations(const Inference&) { return 0; }
};

/// Inputs: data, repeats.
struct Tile {
  static constexpr std::string_view kType = "Tile";
  static constexpr Traits kTraits = {.required_inputs = 2, .shape_inputs = {1}};

  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static double operations(const Inference&) { return 0; }
};

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

/// Inputs: data, pads (all beginnings, then all ends; negative ones crop), optional value, optional axes.
struct Pad {
  static constexpr std::string_view kType = "Pad";
  static constexpr Traits kTraits = {.required_inputs = 2, .shape_inputs = {1, 3}};

  PadMode mode = PadMode::kConstant;

  /// The beginnings of all of the data's axes, then their ends; nothing until they are known.
  static std::optional<std::vector<int64_t>> pads(const Inference& node);
  /// For each position along a padded axis, the one of the input that it shows, or -1 for the constant.
  std::vector<int64_t> sources(int64_t size, int64_t before, int64_t after) const;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// Crops, or pads with zeros, evenly on both sides. Inputs: data, the sizes of `axes`.
struct CenterCropPad {
  static constexpr std::string_view kType = "CenterCropPad";
  static constexpr Traits kTraits = {.required_inputs = 2, .shape_inputs = {1}};

  std::vector<int64_t> axes;  ///< Empty for all.

  void infer_shapes(Inference& node) const;
  static void evaluate(Evaluation& node);
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// DepthToSpace or SpaceToDepth of an (N, C, H, W) tensor.
struct BlockShuffle {
  static constexpr std::string_view kType = "BlockShuffle";

  bool to_space = true;
  int64_t block = 1;
  bool blocks_innermost = false;  ///< ONNX's "CRD": a block's elements are neighbours among the channels.

  /// The layer is a transposition of its input under a shape of six axes.
  Shape split_shape(Dims input) const;
  std::vector<int> permutation() const;

  std::string_view name() const { return to_space ? "DepthToSpace" : "SpaceToDepth"; }
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

/// Keeps a triangle of each matrix and zeroes the rest. Inputs: data, optional diagonal.
struct Trilu {
  static constexpr std::string_view kType = "Trilu";

  bool upper = true;

  /// The columns of a row that are kept.
  AxisRange kept(int64_t row, int64_t columns, int64_t diagonal) const;

  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
  void describe(Params& params) const;
};

}  // namespace infer
