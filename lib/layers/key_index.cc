#include "layers/key_index.h"

#include <bit>
#include <cmath>
#include <limits>

#include "core/convert.h"
#include "core/fail.h"

namespace infer {
namespace {

/// Integers that are equal where the numbers are.
std::vector<int64_t> number_codes(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return to_vector<int64_t>(tensor);
  std::vector<int64_t> codes;
  for (const double value : to_vector<double>(tensor)) {
    // Adding zero turns -0 into 0.
    codes.push_back(std::bit_cast<int64_t>(std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value + 0.0));
  }
  return codes;
}

}  // namespace

KeyIndex::KeyIndex(const Tensor& keys) : dtype_(keys.dtype()), size_(keys.size()) {
  int64_t position = 0;
  if (dtype_ == DType::kString) {
    for (const std::string& key : keys.values<std::string>()) strings_[key] = position++;
  } else {
    for (const int64_t key : number_codes(keys)) numbers_[key] = position++;
  }
}

void KeyIndex::require_comparable(DType dtype) const {
  require(is_float(dtype) == is_float(dtype_) && is_integer(dtype) == is_integer(dtype_) &&
              (dtype == DType::kString) == (dtype_ == DType::kString),
          "its keys are of {}, but the input is of {}", dtype_, dtype);
}

std::vector<int64_t> KeyIndex::positions(const Tensor& values) const {
  require_comparable(values.dtype());
  std::vector<int64_t> positions;
  positions.reserve(values.size());
  const auto find_all = [&](const auto& table, const auto& keys) {
    for (const auto& key : keys) {
      const auto found = table.find(key);
      positions.push_back(found == table.end() ? size_ : found->second);
    }
  };
  if (dtype_ == DType::kString) {
    find_all(strings_, values.values<std::string>());
  } else {
    find_all(numbers_, number_codes(values));
  }
  return positions;
}

}  // namespace infer
