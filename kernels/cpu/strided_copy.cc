#include "kernels/cpu/strided_copy.h"

#include <algorithm>

namespace infer::cpu {

StridedCopy::StridedCopy(Dims shape, Dims from_strides, Dims to_strides, int bytes_per_element)
    : element_size(bytes_per_element) {
  std::vector<Axis> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1)
      axes.push_back({shape[axis], from_strides[axis] * element_size, to_strides[axis] * element_size});
  }
  std::ranges::sort(axes, std::greater(), &Axis::to);
  for (const Axis& axis : axes) {
    if (!planes.empty() && planes.back().from == axis.from * axis.size && planes.back().to == axis.to * axis.size) {
      planes.back() = {planes.back().size * axis.size, axis.from, axis.to};
    } else {
      planes.push_back(axis);
    }
  }
  if (planes.empty()) return;
  columns = planes.back();
  planes.pop_back();
  if (planes.empty()) return;
  auto chosen = std::ranges::find(planes, element_size, &Axis::from);
  if (columns.from == element_size || chosen == planes.end()) chosen = planes.end() - 1;
  rows = *chosen;
  planes.erase(chosen);
}

}  // namespace infer::cpu
