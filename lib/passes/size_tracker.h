#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "passes/rewriter.h"

namespace infer {

/// Follows the elements of shapes through the nodes that pick and join them, so that the sizes that are known can be
/// used while others, the batch say, are not.
class SizeTracker {
 public:
  struct Size {
    std::optional<int64_t> value;
    ValueId tensor = kNoValue;  ///< An unknown size is that of this tensor's axis, unless there is none.
    int64_t axis = 0;

    bool is_surely(const Size& other) const;
  };
  using Sizes = std::vector<Size>;

  /// Shown every node in running order. Folds one that picks only known sizes, and tells a Reshape or an Expand what is
  /// known of its target. Returns whether it folded the root.
  bool visit(Match& match);

  /// A tensor's sizes; none if its rank is unknown.
  static Sizes shape_of(const Match& match, ValueId tensor);
  /// Whether a Reshape that has been visited gives these sizes, whose product must be its number of elements.
  bool reshapes_to(const Match& match, const Node& reshape, const Sizes& sizes) const;

 private:
  /// Nothing unless the value is a short list of integers of known length.
  std::optional<Sizes> sizes_of(const Match& match, ValueId id) const;
  std::optional<Sizes> compute(const Match& match) const;
  std::optional<Sizes> rearrange(const Match& match, size_t list_count) const;
  static void settle_reshape(Match& match, const Sizes& target);

  std::unordered_map<ValueId, Sizes> lists_;
};

}  // namespace infer
