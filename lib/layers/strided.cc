#include "layers/strided.h"

#include <cstring>
#include <numeric>

#include "core/convert.h"

namespace infer {
namespace {

template <int kSize>
void copy_spaced(const Tensor& source, int64_t first, int64_t stride, Tensor& result, int64_t target, int64_t count) {
  const std::byte* from = source.bytes() + first * kSize;
  std::byte* to = result.bytes() + target * kSize;
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kSize, from + i * stride * kSize, kSize);
}

void copy_row(const Tensor& source, int64_t first, int64_t stride, Tensor& result, int64_t target, int64_t count) {
  if (stride == 1) return copy_elements(source, first, result, target, count);
  switch (source.dtype() == DType::kString ? 0 : bits(source.dtype())) {
    case 8: return copy_spaced<1>(source, first, stride, result, target, count);
    case 16: return copy_spaced<2>(source, first, stride, result, target, count);
    case 32: return copy_spaced<4>(source, first, stride, result, target, count);
    case 64: return copy_spaced<8>(source, first, stride, result, target, count);
    default:
      for (int64_t i = 0; i < count; ++i) copy_elements(source, first + i * stride, result, target + i);
  }
}

}  // namespace

Tensor read_strided(const Tensor& source, Shape shape, Dims strides, int64_t first) {
  Tensor result(source.dtype(), std::move(shape));
  if (result.size() == 0) return result;
  const bool scalar = result.rank() == 0;
  const int64_t length = scalar ? 1 : result.shape().back();
  const Dims rows = Dims(result.shape()).first(scalar ? 0 : result.rank() - 1);
  Shape index(rows.size());
  int64_t target = 0;
  do {
    copy_row(source, first + offset_of(index, strides), scalar ? 1 : strides.back(), result, target, length);
    target += length;
  } while (next_index(index, rows));
  return result;
}

Tensor broadcast(const Tensor& source, const Shape& shape) {
  if (source.size() == element_count(shape)) return source.reshaped(shape);
  return read_strided(source, shape, broadcast_strides(source.shape(), rank_of(shape)));
}

Tensor transposed(const Tensor& source, std::span<const int> permutation) {
  const Shape dense = dense_strides(source.shape());
  Shape shape;
  Shape strides;
  for (const int axis : permutation) {
    shape.push_back(source.shape()[axis]);
    strides.push_back(dense[axis]);
  }
  return read_strided(source, shape, strides);
}

Tensor take(const Tensor& source, int axis, std::span<const int64_t> positions, const Tensor& filler) {
  Shape shape = source.shape();
  shape[axis] = std::ssize(positions);
  Tensor result(source.dtype(), shape);
  if (result.size() == 0) return result;
  const auto [outer, length, inner] = split_at(source.shape(), axis);
  int64_t target = 0;
  for (int64_t block = 0; block < outer; ++block) {
    for (const int64_t position : positions) {
      if (position < 0) {
        copy_row(filler, 0, 0, result, target, inner);
      } else {
        copy_elements(source, (block * length + position) * inner, result, target, inner);
      }
      target += inner;
    }
  }
  return result;
}

std::vector<int> normalize_axes(Dims axes, int rank) {
  std::vector<int> result;
  for (const int64_t given : axes) {
    const int axis = normalize_axis(given, rank);
    require(std::find(result.begin(), result.end(), axis) == result.end(), "axis {} is named twice", axis);
    result.push_back(axis);
  }
  return result;
}

std::vector<int> named_or_all(Dims axes, int rank) {
  if (!axes.empty()) return normalize_axes(axes, rank);
  std::vector<int> all(rank);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void for_each_broadcast(Dims a_shape, Dims b_shape, FunctionRef<void(int64_t, int64_t)> visit) {
  const Shape shape = broadcast_shapes(a_shape, b_shape);
  if (element_count(shape) == 0) return;
  const Shape a_strides = broadcast_strides(a_shape, rank_of(shape));
  const Shape b_strides = broadcast_strides(b_shape, rank_of(shape));
  Shape index(shape.size());
  do {
    visit(offset_of(index, a_strides), offset_of(index, b_strides));
  } while (next_index(index, shape));
}

}  // namespace infer
