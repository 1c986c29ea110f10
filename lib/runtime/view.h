#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/shape.h"

namespace infer {

/// The axes of a tensor from the outermost in memory to the innermost.
using Order = std::vector<int>;

Order row_major(int rank);
/// Axis 1 innermost. Row-major below rank 3.
Order channels_last(int rank);

/// Where a plan keeps a tensor. The shape is always the graph's own; only the strides tell one layout from another.
/// So Transpose, Slice, Split, Expand and most Reshapes are views that cost nothing.
struct View {
  int buffer = -1;     ///< Negative for an input that the node does not have.
  int64_t offset = 0;  ///< In bytes.
  DType dtype = DType::kUndefined;
  Shape shape;
  Shape strides;  ///< In elements. Zero and negative ones occur. That of an axis of size 1 means nothing.

  int rank() const { return rank_of(shape); }
  int64_t size() const { return element_count(shape); }
  int element_size() const { return bits(dtype) / 8; }

  /// The order that the strides come closest to.
  Order order() const;
  bool is_dense(const Order& order) const;

  /// If the innermost axis of `order` is contiguous and all the others merge into one axis of rows, the distance from
  /// one row to the next. It exceeds the row's length in a part of a Concat or a Split.
  std::optional<int64_t> row_pitch(const Order& order) const;

  View transposed(const Order& permutation) const;
  /// Nothing if the elements would have to move.
  std::optional<View> reshaped(const Shape& new_shape) const;
  View broadcast_to(const Shape& new_shape) const;
  View sliced(int axis, int64_t first, int64_t count, int64_t step = 1) const;
};

/// The strides of a tensor that is dense in `order`.
Shape strides_in(const Order& order, Dims shape);

/// Such as "channels-last slice".
std::string describe_layout(const View& view);

}  // namespace infer
