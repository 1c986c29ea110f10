#pragma once

#include <map>
#include <memory>

#include "graph/layer.h"
#include "layers/key_index.h"

namespace infer {

/// Sequences of tokens, each with a column, as a trie.
class NgramPool {
 public:
  /// `tokens` holds the 1-grams from `starts[0]` on, the 2-grams from `starts[1]` on, and so forth. `columns` has an
  /// entry for each n-gram.
  NgramPool(const Tensor& tokens, const std::vector<int64_t>& starts, const std::vector<int64_t>& columns);

  static constexpr int64_t kRoot = 0;
  static constexpr int64_t kNone = -1;

  const KeyIndex& tokens() const { return tokens_; }
  int64_t width() const { return width_; }
  /// The prefix that `token`, a position in tokens(), extends `prefix` to, or kNone.
  int64_t extend(int64_t prefix, int64_t token) const;
  /// kNone for a prefix that is no n-gram itself.
  int64_t column(int64_t prefix) const { return columns_[prefix]; }

 private:
  KeyIndex tokens_;
  std::map<std::pair<int64_t, int64_t>, int64_t> edges_;
  std::vector<int64_t> columns_ = {kNone};
  int64_t width_ = 0;
};

/// How often each n-gram of a pool occurs in a vector of tokens, or in each row of a matrix.
struct CountNgrams {
  static constexpr std::string_view kType = "CountNgrams";

  std::shared_ptr<const NgramPool> pool;
  int64_t shortest = 1;
  int64_t longest = 1;
  int64_t most_skipped = 0;  ///< An n-gram's tokens may lie evenly apart, with up to this many between them.

  void infer_types(Inference& node) const;
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

}  // namespace infer
