#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/shape.h"
#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// A copy between two layouts of one shape, reduced to a batch of planes.
struct StridedCopy {
  struct Axis {
    int64_t size = 1;
    int64_t from = 0;  ///< Strides in bytes.
    int64_t to = 0;
  };

  /// Strides are in elements. The shape must have elements.
  StridedCopy(Dims shape, Dims from_strides, Dims to_strides, int bytes_per_element);

  int element_size;
  std::vector<Axis> planes;
  Axis rows;     ///< The source's innermost axis if that is not `columns`, so that a plane is a transposition.
  Axis columns;  ///< The target's innermost axis.
};

template <Isa>
struct StridedCopyKernel {
  static void run(const StridedCopy& copy, const std::byte* from, std::byte* to);
};

}  // namespace infer::cpu
