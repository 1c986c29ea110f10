#pragma once

#include "core/shape.h"

namespace infer {

/// Tensors of one type and shape, gathered one by one. Growing is held to the memory limit.
class TensorStack {
 public:
  /// The first tensor decides the shape; `layer_hint` serves if none comes.
  TensorStack(DType dtype, Shape layer_hint) : layer_shape_(std::move(layer_hint)), storage_(dtype, {0}) {}

  void push(const Tensor& layer);
  /// The layers side by side along a new axis.
  Tensor stacked(int64_t axis = 0, bool backwards = false) const;

 private:
  Shape layer_shape_;
  Tensor storage_;
  int64_t count_ = 0;
};

/// The `count` slices of a tensor from `first` on, which lie within `axis`.
Tensor layers_of(const Tensor& tensor, int axis, int64_t first, int64_t count);
/// One slice, without that axis.
Tensor layer_of(const Tensor& tensor, int axis, int64_t position);

}  // namespace infer
