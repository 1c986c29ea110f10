#include "core/shape.h"

#include <algorithm>

namespace infer {

bool is_known(Dims shape) { return std::find(shape.begin(), shape.end(), kUnknown) == shape.end(); }

int64_t multiply_sizes(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (a == kUnknown || b == kUnknown) return kUnknown;
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "a size is too large: {} x {} overflows 64 bits", a, b);
  return product;
}

int64_t add_sizes(int64_t a, int64_t b) {
  if (a == kUnknown || b == kUnknown) return kUnknown;
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size is too large: {} + {} overflows 64 bits", a, b);
  return sum;
}

int64_t element_count(Dims shape) {
  // Zeros are left out of the product, so that the strides of an empty tensor cannot overflow either.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    require(size >= kUnknown, "the shape {} has a negative size", show(shape));
    empty |= size == 0;
    count = multiply_sizes(count, size == 0 ? 1 : size);
  }
  return empty ? 0 : count;
}

int64_t element_count(Dims shape, int begin, int end) { return element_count(shape.subspan(begin, end - begin)); }

size_t byte_count(DType dtype, int64_t elements) {
  return (static_cast<size_t>(multiply_sizes(elements, bits(dtype))) + 7) / 8;
}

bool may_equal(Dims a, Dims b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](int64_t x, int64_t y) { return may_equal(x, y); });
}

int normalize_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcast_shapes(Dims a, Dims b) {
  Shape result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const int64_t x = back <= a.size() ? a[a.size() - back] : 1;
    const int64_t y = back <= b.size() ? b[b.size() - back] : 1;
    require(x == 1 || y == 1 || may_equal(x, y), "the shapes {} and {} do not broadcast", show(a), show(b));
    result[result.size() - back] = x == 1 || (x == kUnknown && y != 1) ? y : x;
  }
  return result;
}

bool may_broadcast_to(Dims from, Dims to) {
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(),
                                                [](int64_t x, int64_t y) { return x == 1 || may_equal(x, y); });
}

Shape dense_strides(Dims shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape broadcast_strides(Dims shape, int rank) {
  Shape strides = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - shape.size(), 0);
  return strides;
}

bool next_index(std::span<int64_t> index, Dims shape) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

int64_t offset_of(Dims index, Dims strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

AxisSplit split_at(Dims shape, int axis) {
  return {element_count(shape, 0, axis), shape[axis], element_count(shape, axis + 1, rank_of(shape))};
}

}  // namespace infer

fmt::format_context::iterator fmt::formatter<infer::ShownShape>::format(infer::ShownShape shape,
                                                                        format_context& context) {
  std::string text;
  for (const int64_t size : shape.dims) {
    if (!text.empty()) text += ", ";
    text += size == infer::kUnknown ? "?" : std::to_string(size);
  }
  return fmt::format_to(context.out(), "[{}]", text);
}
