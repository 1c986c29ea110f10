#pragma once

#include <doctest/doctest.h>

#include <algorithm>

#include "layers/movement.h"
#include "layers/strided.h"
#include "tests/support/harness.h"

namespace infer::test {

/// An input that kernels see with its axes in `order`, from the outermost in memory to the innermost.
inline ValueId input_in_order(GraphBuilder& builder, const Tensor& value, const std::vector<int>& order) {
  std::vector<int64_t> back(order.size());
  for (size_t position = 0; position < order.size(); ++position) back[order[position]] = position;
  return builder.add(Transpose{back}, {builder.input(transposed(value, order))});
}

/// The same for random values, in channels-last order.
inline ValueId pixels_input(GraphBuilder& builder, const Shape& shape, DType dtype = DType::kFloat32) {
  return input_in_order(builder, builder.random(shape, dtype), {0, 2, 3, 1});
}

inline int64_t count_steps(const GraphBuilder& built, std::string_view kernel) {
  const std::vector<std::string> kernels = kernels_used(built, {.fuse = false});
  return std::count(kernels.begin(), kernels.end(), kernel);
}

/// Holds a graph against the reference, and sees to it that kernels, not the reference again, computed it.
inline void check_kernels(const GraphBuilder& built, Tolerance tolerance = {}) {
  check_against_reference(built, tolerance);
  CHECK(count_steps(built, "portable") == 0);
}

}  // namespace infer::test
