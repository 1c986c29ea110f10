#pragma once

#include "graph/layer.h"

// Layers that store small unsigned codes in fewer bits than a byte each.
namespace infer {

/// Along `axis`, each `group_size` codes form one number in base `radix`, and those numbers one stream of bits. The
/// least significant digit and bit come first.
struct CodePacking {
  int64_t radix = 2;
  int64_t group_size = 1;
  int64_t axis = -1;

  /// Refuses a radix or a group size out of range.
  int group_bits() const;
  /// The words of `word_type` that hold `codes` codes, or kUnknown.
  int64_t words_for(int64_t codes, DType word_type) const;
  void describe(Params& params) const;
};

/// Input: uint8 codes.
struct Pack {
  static constexpr std::string_view kType = "Pack";

  CodePacking packing;
  DType word_type = DType::kUint8;

  void infer_types(Inference& node) const;
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const { packing.describe(params); }
};

/// Inputs: words, the number of codes along the axis.
struct Unpack {
  static constexpr std::string_view kType = "Unpack";
  static constexpr Traits kTraits = {.required_inputs = 2, .shape_inputs = {1}};

  CodePacking packing;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const { packing.describe(params); }
};

}  // namespace infer
