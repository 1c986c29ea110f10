#include "graph/inference.h"

#include "core/convert.h"
#include "core/limits.h"

namespace infer {

const Fact& Inference::input(size_t index) const {
  require(has_input(index), "input {} is required, but missing", index);
  return *inputs_[index];
}

const Shape& Inference::shape(size_t index) const {
  const Fact& fact = input(index);
  require(fact.shape.has_value(), "input {} must be a tensor, but is a {}", index, name(fact.type.kind));
  return *fact.shape;
}

const Tensor* Inference::contents(size_t index) const {
  const Tensor& tensor = input(index).contents;
  return tensor.defined() ? &tensor : nullptr;
}

std::optional<std::vector<int64_t>> Inference::integers(size_t index) const {
  require(is_integer(dtype(index)), "input {} must hold integers, but has the type {}", index, dtype(index));
  const Tensor* tensor = contents(index);
  if (tensor == nullptr) return std::nullopt;
  return to_vector<int64_t>(*tensor);
}

void Inference::require_same_dtype(std::initializer_list<size_t> indices) const {
  const size_t first = *indices.begin();
  for (const size_t index : indices) {
    if (!has_input(index)) continue;
    require(input(index).type.is_tensor(), "input {} must be a tensor, but is a {}", index,
            name(input(index).type.kind));
    require(dtype(index) == dtype(first), "inputs {} and {} must have one type, but have {} and {}", first, index,
            dtype(first), dtype(index));
  }
}

void Inference::set_type(size_t index, ValueType type) {
  if (index < outputs_.size()) outputs_[index].type = type;
}

void Inference::set_shape(size_t index, Shape shape) {
  if (index >= outputs_.size()) return;
  require(rank_of(shape) <= kMaxRank, "output {} has rank {}, past the limit of {}", index, shape.size(), kMaxRank);
  static_cast<void>(element_count(shape));  // Refuses negative sizes and overflow.
  outputs_[index].shape = std::move(shape);
}

void Inference::set_contents(size_t index, const Tensor& contents) {
  if (index < outputs_.size()) outputs_[index] = Fact::of(contents);
}

const std::vector<Graph>& Inference::bodies() const {
  require(bodies_ != nullptr, "the node has no nested graphs");
  return *bodies_;
}

}  // namespace infer
