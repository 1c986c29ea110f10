#include "runtime/view.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace infer {

Order row_major(int rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order channels_last(int rank) {
  Order order = row_major(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Shape strides_in(const Order& order, Dims shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= shape[*axis];
  }
  return strides;
}

Order View::order() const {
  // Axes without a meaningful stride may go anywhere, so the two usual orders are tried first.
  const auto matters = [&](int axis) { return shape[axis] > 1 && strides[axis] != 0; };
  const auto fits = [&](const Order& order) {
    int64_t outer = INT64_MAX;
    for (const int axis : order) {
      if (matters(axis) && std::exchange(outer, std::abs(strides[axis])) < std::abs(strides[axis])) return false;
    }
    return true;
  };
  Order order = row_major(rank());
  if (fits(order)) return order;
  if (Order pixels = channels_last(rank()); fits(pixels)) return pixels;
  std::ranges::sort(order, {},
                    [&](int axis) { return std::pair(matters(axis) ? -std::abs(strides[axis]) : INT64_MIN, axis); });
  return order;
}

bool View::is_dense(const Order& order) const {
  return order.empty() || size() == 0 || row_pitch(order) == shape[order.back()];
}

std::optional<int64_t> View::row_pitch(const Order& order) const {
  if (order.empty()) return 1;
  const int64_t length = shape[order.back()];
  if (length > 1 && strides[order.back()] != 1) return std::nullopt;
  int64_t pitch = length;
  int64_t rows = 1;
  for (auto axis = order.rbegin() + 1; axis != order.rend(); ++axis) {
    if (shape[*axis] <= 1) continue;
    if (rows == 1) pitch = strides[*axis];
    if (pitch < length || strides[*axis] != pitch * rows) return std::nullopt;
    rows *= shape[*axis];
  }
  return pitch;
}

View View::transposed(const Order& permutation) const {
  View result = *this;
  for (size_t axis = 0; axis < permutation.size(); ++axis) {
    result.shape[axis] = shape[permutation[axis]];
    result.strides[axis] = strides[permutation[axis]];
  }
  return result;
}

std::optional<View> View::reshaped(const Shape& new_shape) const {
  View result{buffer, offset, dtype, new_shape, dense_strides(new_shape)};
  if (size() <= 1) return result;
  // From the back, new axes are cut out of runs of old axes that follow each other in memory.
  int old_axis = rank();
  int64_t run_length = 1;
  int64_t stride = 1;
  for (int axis = rank_of(new_shape) - 1; axis >= 0; --axis) {
    while (run_length % new_shape[axis] != 0) {
      if (shape[--old_axis] == 1) continue;
      if (run_length == 1) stride = strides[old_axis];
      if (strides[old_axis] != stride * run_length) return std::nullopt;
      run_length *= shape[old_axis];
    }
    result.strides[axis] = stride;
    stride *= new_shape[axis];
    run_length /= new_shape[axis];
  }
  return result;
}

View View::broadcast_to(const Shape& new_shape) const {
  View result{buffer, offset, dtype, new_shape, Shape(new_shape.size())};
  const size_t added = new_shape.size() - shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis)
    result.strides[added + axis] = shape[axis] == 1 ? 0 : strides[axis];
  return result;
}

View View::sliced(int axis, int64_t first, int64_t count, int64_t step) const {
  View result = *this;
  result.shape[axis] = count;
  if (count > 0) result.offset += first * strides[axis] * element_size();
  if (count > 1) result.strides[axis] *= step;
  return result;
}

std::string describe_layout(const View& view) {
  if (view.buffer < 0) return "constant";
  const Order order = view.order();
  if (!view.row_pitch(order)) return "strided";
  const std::string name = order == row_major(view.rank())       ? "row-major"
                           : order == channels_last(view.rank()) ? "channels-last"
                                                                 : "transposed";
  return view.is_dense(order) ? name : name + " slice";
}

}  // namespace infer
