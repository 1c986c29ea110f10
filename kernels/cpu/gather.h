#pragma once

#include <cstddef>
#include <cstdint>

#include "core/shape.h"

// Copies by indices that come from data, and are checked. Tensors are dense, and data need not be aligned. Gathers
// spread their work over the team; scatters do not, so that of updates to one place the last wins.
namespace infer::cpu {

/// int64 or int32 numbers.
struct Indices {
  const void* data;
  bool wide;

  int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

/// y[outer, i, inner] = x[outer, indices[i], inner] for i below `count`. The split's `inner` is in bytes.
void gather_slices(const std::byte* x, AxisSplit split, Indices indices, int64_t count, std::byte* y);

/// Where single elements lie: at the position of their index, but for one axis.
struct ElementLayout {
  Shape shape;    ///< Of the indices.
  Shape strides;  ///< Of the data, in bytes, with 0 for the indexed axis.
  int64_t axis_length = 0;
  int64_t axis_stride = 0;
  int64_t element_size = 0;
};
void gather_elements(const std::byte* x, const ElementLayout& layout, Indices indices, std::byte* y);
/// With `add`, the elements are float32 and updates are added.
void scatter_elements(const std::byte* updates, const ElementLayout& layout, Indices indices, bool add, std::byte* y);

/// Where slices lie that tuples of indices select.
struct TupleLayout {
  Shape sizes;  ///< Of the axes that a tuple indexes.
  int64_t tuples = 0;
  int64_t tuples_per_batch = 0;
  int64_t slice_bytes = 0;
};
void gather_tuples(const std::byte* x, const TupleLayout& layout, Indices indices, std::byte* y);
void scatter_tuples(const std::byte* updates, const TupleLayout& layout, Indices indices, bool add, std::byte* y);

}  // namespace infer::cpu
