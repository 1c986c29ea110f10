#pragma once

#include <memory>
#include <optional>

#include "graph/layer.h"
#include "layers/key_index.h"

// Layers that look up keys, and that turn maps into tensors and back.
namespace infer {

/// For each element, the position of its key, or the number of keys if it has none.
struct FindKey {
  static constexpr std::string_view kType = "FindKey";

  std::shared_ptr<const KeyIndex> keys;
  bool must_exist = false;  ///< Whether an element without a key is refused instead.

  void infer_types(Inference& node) const;
  static void infer_shapes(Inference& node) { node.set_shape(0, node.shape(0)); }
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const { params.add("keys", keys->size()); }
};

/// A sequence with a map for each row of a matrix, or for a vector.
struct ZipMap {
  static constexpr std::string_view kType = "ZipMap";

  Tensor keys;  ///< One for each column.

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
};

/// A map's values as one row, each at its key's position in the vocabulary. Other keys are dropped.
struct DictVectorizer {
  static constexpr std::string_view kType = "DictVectorizer";

  std::shared_ptr<const KeyIndex> vocabulary;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const { node.set_shape(0, {1, vocabulary->size()}); }
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
};

/// The values of a map with integer keys as one row, in the order of the keys.
struct MapValues {
  static constexpr std::string_view kType = "MapValues";
  static constexpr Traits kTraits = {.data_dependent_shape = true};

  std::optional<int64_t> length;  ///< If given, each key is its value's position in a row of this length.

  static void infer_types(Inference& node) { DictVectorizer::infer_types(node); }
  void infer_shapes(Inference& node) const { node.set_shape(0, {1, length.value_or(kUnknown)}); }
  void evaluate(Evaluation& node) const;
  static double operations(const Inference&) { return 0; }
};

}  // namespace infer
