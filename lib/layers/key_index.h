#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "infer/tensor.h"

namespace infer {

/// Finds strings or numbers in a list of keys. NaN equals NaN, and of equal keys the last counts.
class KeyIndex {
 public:
  explicit KeyIndex(const Tensor& keys);

  int64_t size() const { return size_; }
  /// Refuses any but the keys' own sort of type: strings, integers or floats.
  void require_comparable(DType dtype) const;
  /// For each element, the position of its key, or size() if it has none.
  std::vector<int64_t> positions(const Tensor& values) const;

 private:
  DType dtype_;
  int64_t size_;
  std::unordered_map<std::string, int64_t> strings_;
  std::unordered_map<int64_t, int64_t> numbers_;
};

}  // namespace infer
