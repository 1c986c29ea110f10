#pragma once

#include <vector>

#include "passes/rewriter.h"

namespace infer {

/// Knows which conversions of large constants absorb_large_tables() makes needless.
class TableReaders {
 public:
  explicit TableReaders(const Rewriter& rewriter);

  /// Whether the node is a Cast or Transpose of a large constant, and all its readers can absorb it.
  bool will_absorb(const Graph& graph, const Node& node) const;

 private:
  enum Reader : uint8_t { kGather = 1, kProduct = 2, kOther = 4 };

  std::vector<uint8_t> readers_;  ///< For each value, the kinds that it has.
};

}  // namespace infer
