#pragma once

#include "backends/cpu/memory.h"

namespace infer::cpu {

/// A tensor that is dense in `order`, seen as (outer, length, inner) around one axis.
inline AxisSplit split_in_memory(Dims shape, const Order& order, int axis) {
  AxisSplit split = {1, shape[axis], 1};
  bool passed = false;
  for (const int other : order) {
    if (other != axis) (passed ? split.inner : split.outer) *= shape[other];
    passed = passed || other == axis;
  }
  return split;
}

}  // namespace infer::cpu
