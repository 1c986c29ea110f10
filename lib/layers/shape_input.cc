#include "layers/shape_input.h"

#include "core/convert.h"

namespace infer {

int64_t list_length(const Inference& node, size_t index) {
  require(is_integer(node.dtype(index)), "input {} must hold integers, but has the type {}", index, node.dtype(index));
  if (!node.input(index).shape) return kUnknown;
  const Shape& shape = node.shape(index);
  require(shape.size() <= 1, "input {} must be a list, but has the shape {}", index, show(shape));
  const int64_t length = element_count(shape);
  require(length <= kMaxRank, "input {} lists {} axes, past the limit of {}", index, length, kMaxRank);
  return length;
}

std::optional<Shape> shape_from_input(const Inference& node, size_t index) {
  const int64_t length = list_length(node, index);
  if (length == kUnknown) return std::nullopt;
  std::optional<Shape> shape = node.integers(index);
  if (!shape) return Shape(length, kUnknown);
  for (const int64_t size : *shape) require(size >= 0, "input {} holds the negative size {}", index, size);
  return shape;
}

std::optional<int64_t> integer_from_input(const Inference& node, size_t index) {
  require(may_equal(element_count(node.shape(index)), 1), "input {} must be a single value, but has the shape {}",
          index, show(node.shape(index)));
  const std::optional<std::vector<int64_t>> values = node.integers(index);
  return values ? std::optional(values->front()) : std::nullopt;
}

}  // namespace infer
