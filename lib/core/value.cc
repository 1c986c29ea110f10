#include "infer/value.h"

#include <array>
#include <utility>

#include "core/shape.h"

namespace infer {

std::string_view name(ValueKind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"tensor", "sequence", "optional", "map"};
  return kNames.at(static_cast<size_t>(kind));
}

Value Value::sequence(std::vector<Value> items) { return {ValueKind::kSequence, std::move(items)}; }
Value Value::some(Value item) { return {ValueKind::kOptional, {std::move(item)}}; }
Value Value::none() { return {ValueKind::kOptional, {}}; }

Value Value::map(Tensor keys, Tensor values) {
  require(keys.rank() == 1 && keys.shape() == values.shape(), "a map has keys of shape {} but values of shape {}",
          show(keys.shape()), show(values.shape()));
  return {ValueKind::kMap, {std::move(keys), std::move(values)}};
}

const Tensor& Value::tensor() const {
  require(is_tensor(), "expected a tensor, found a {}", name(kind_));
  return tensor_;
}

Tensor& Value::tensor() {
  require(is_tensor(), "expected a tensor, found a {}", name(kind_));
  return tensor_;
}

}  // namespace infer
