#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "infer/tensor.h"

namespace infer {

enum class ValueKind : uint8_t { kTensor, kSequence, kOptional, kMap };

std::string_view name(ValueKind kind);

/// What a model takes and gives: a tensor, or a sequence, optional or map of values.
class Value {
 public:
  Value() = default;
  Value(Tensor tensor) : tensor_(std::move(tensor)) {}  // NOLINT(google-explicit-constructor): a tensor is a value

  static Value sequence(std::vector<Value> items);
  static Value some(Value item);
  static Value none();
  /// `keys` (int64 or string) and `values` are vectors of one length.
  static Value map(Tensor keys, Tensor values);

  ValueKind kind() const { return kind_; }
  bool is_tensor() const { return kind_ == ValueKind::kTensor; }

  /// Throws unless this is a tensor.
  const Tensor& tensor() const;
  Tensor& tensor();

  /// A sequence's items, an optional's one item or none, or a map's keys and values.
  const std::vector<Value>& items() const { return items_; }

 private:
  Value(ValueKind kind, std::vector<Value> items) : kind_(kind), items_(std::move(items)) {}

  ValueKind kind_ = ValueKind::kTensor;
  Tensor tensor_;
  std::vector<Value> items_;
};

}  // namespace infer
