#include "kernels/cpu/gather.h"

#include <cstring>

#include "core/index.h"
#include "core/parallel.h"

namespace infer::cpu {
namespace {

// The sizes of single elements become one move each.
inline void copy_slice(std::byte* to, const std::byte* from, int64_t bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else if (bytes == 1) {
    *to = *from;
  } else {
    std::memcpy(to, from, bytes);
  }
}

inline void update_slice(std::byte* to, const std::byte* from, int64_t bytes, bool add) {
  if (!add) return copy_slice(to, from, bytes);
  for (int64_t i = 0; i < bytes / 4; ++i) reinterpret_cast<float*>(to)[i] += reinterpret_cast<const float*>(from)[i];
}

// Calls `visit(i, offset in the data)` for each index i of the rows from `begin` up to `end`.
template <class Visitor>
void for_each_element(const ElementLayout& layout, Indices indices, int64_t begin, int64_t end, const Visitor& visit) {
  const int64_t columns = layout.shape.back();
  const int64_t step = layout.strides.back();
  const int64_t length = layout.axis_length;
  const int64_t stride = layout.axis_stride;
  for (int64_t row = begin; row < end; ++row) {
    int64_t first = 0;
    int64_t rest = row;
    for (int axis = rank_of(layout.shape) - 2; axis >= 0; --axis) {
      first += rest % layout.shape[axis] * layout.strides[axis];
      rest /= layout.shape[axis];
    }
    for (int64_t i = row * columns; i < (row + 1) * columns; ++i, first += step) {
      visit(i, first + checked_index(indices[i], length) * stride);
    }
  }
}

int64_t row_count(const ElementLayout& layout) { return element_count(layout.shape) / layout.shape.back(); }

inline int64_t tuple_offset(const TupleLayout& layout, Indices indices, int64_t tuple) {
  int64_t slice = layout.tuples_per_batch == layout.tuples ? 0 : tuple / layout.tuples_per_batch;
  int64_t next = tuple * std::ssize(layout.sizes);
  for (const int64_t size : layout.sizes) slice = slice * size + checked_index(indices[next++], size);
  return slice * layout.slice_bytes;
}

// Each slice costs a cache miss, perhaps, besides its bytes.
int64_t slice_grain(int64_t bytes) { return grain_for(8 + bytes / 4); }

}  // namespace

void gather_slices(const std::byte* x, AxisSplit split, Indices indices, int64_t count, std::byte* y) {
  parallel_for(split.outer * count, slice_grain(split.inner), [&](int64_t begin, int64_t end) {
    const auto [outer, length, bytes] = split;
    const Indices positions = indices;
    const std::byte* block = x + begin / count * length * bytes;
    std::byte* to = y + begin * bytes;
    for (int64_t first = begin % count, left = end - begin; left > 0; first = 0, block += length * bytes) {
      const int64_t last = std::min(count, first + left);
      for (int64_t i = first; i < last; ++i, to += bytes) {
        copy_slice(to, block + checked_index(positions[i], length) * bytes, bytes);
      }
      left -= last - first;
    }
  });
}

void gather_elements(const std::byte* x, const ElementLayout& layout, Indices indices, std::byte* y) {
  const int64_t size = layout.element_size;
  parallel_for(row_count(layout), grain_for(8 * layout.shape.back()), [&](int64_t begin, int64_t end) {
    for_each_element(layout, indices, begin, end,
                     [=](int64_t i, int64_t offset) { copy_slice(y + i * size, x + offset, size); });
  });
}

void scatter_elements(const std::byte* updates, const ElementLayout& layout, Indices indices, bool add, std::byte* y) {
  const int64_t size = layout.element_size;
  for_each_element(layout, indices, 0, row_count(layout),
                   [=](int64_t i, int64_t offset) { update_slice(y + offset, updates + i * size, size, add); });
}

void gather_tuples(const std::byte* x, const TupleLayout& layout, Indices indices, std::byte* y) {
  const int64_t bytes = layout.slice_bytes;
  parallel_for(layout.tuples, slice_grain(bytes), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) copy_slice(y + i * bytes, x + tuple_offset(layout, indices, i), bytes);
  });
}

void scatter_tuples(const std::byte* updates, const TupleLayout& layout, Indices indices, bool add, std::byte* y) {
  const int64_t bytes = layout.slice_bytes;
  for (int64_t i = 0; i < layout.tuples; ++i) {
    update_slice(y + tuple_offset(layout, indices, i), updates + i * bytes, bytes, add);
  }
}

}  // namespace infer::cpu
