#include "layers/tensor_stack.h"

#include "core/convert.h"

namespace infer {

void TensorStack::push(const Tensor& layer) {
  if (count_ == 0) layer_shape_ = layer.shape();
  require(layer.shape() == layer_shape_, "tensors to be stacked must have one shape, but have {} and {}",
          show(layer_shape_), show(layer.shape()));
  const int64_t used = count_ * layer.size();
  if (used + layer.size() > storage_.size()) {
    Tensor larger(storage_.dtype(), {std::max(2 * used, layer.size())});
    copy_elements(storage_, 0, larger, 0, used);
    storage_ = std::move(larger);
  }
  copy_elements(layer, 0, storage_, used, layer.size());
  ++count_;
}

Tensor TensorStack::stacked(int64_t axis, bool backwards) const {
  const int place = normalize_axis(axis, rank_of(layer_shape_) + 1);
  Shape shape = layer_shape_;
  shape.insert(shape.begin() + place, count_);
  Tensor result(storage_.dtype(), shape);
  if (result.size() == 0) return result;
  const auto [outer, count, inner] = split_at(shape, place);
  for (int64_t layer = 0; layer < count; ++layer) {
    const int64_t position = backwards ? count - 1 - layer : layer;
    for (int64_t row = 0; row < outer; ++row) {
      copy_elements(storage_, (layer * outer + row) * inner, result, (row * count + position) * inner, inner);
    }
  }
  return result;
}

Tensor layers_of(const Tensor& tensor, int axis, int64_t first, int64_t count) {
  Shape shape = tensor.shape();
  shape[axis] = count;
  Tensor result(tensor.dtype(), std::move(shape));
  if (result.size() == 0) return result;
  const auto [outer, length, inner] = split_at(tensor.shape(), axis);
  for (int64_t row = 0; row < outer; ++row) {
    copy_elements(tensor, (row * length + first) * inner, result, row * count * inner, count * inner);
  }
  return result;
}

Tensor layer_of(const Tensor& tensor, int axis, int64_t position) {
  Shape shape = tensor.shape();
  shape.erase(shape.begin() + axis);
  return layers_of(tensor, axis, position, 1).reshaped(std::move(shape));
}

}  // namespace infer
