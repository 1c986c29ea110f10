#pragma once

#include <span>
#include <vector>

#include "core/function_ref.h"
#include "core/shape.h"

// What the layers that rescale a tensor line by line have in common.
namespace infer {

/// Replaces each line along the middle axis of `split` by what `change` makes of it. Lines come in row-major order.
inline void change_lines(std::vector<double>& values, AxisSplit split, FunctionRef<void(std::span<double>)> change) {
  if (values.empty()) return;
  std::vector<double> line(split.length);
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t inner = 0; inner < split.inner; ++inner) {
      double* first = values.data() + outer * split.length * split.inner + inner;
      for (int64_t i = 0; i < split.length; ++i) line[i] = first[i * split.inner];
      change(line);
      for (int64_t i = 0; i < split.length; ++i) first[i * split.inner] = line[i];
    }
  }
}

/// A shape with all axes from `axis` on merged into the middle one.
inline AxisSplit split_from(Dims shape, int64_t axis) {
  const int first = normalize_axis(axis, rank_of(shape));
  return {element_count(shape, 0, first), element_count(shape, first, rank_of(shape)), 1};
}

}  // namespace infer
