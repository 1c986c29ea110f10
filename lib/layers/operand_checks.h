#pragma once

#include "core/dtype.h"
#include "graph/inference.h"

// Refusals for shape rules. `what` is the input's name in the standard.
namespace infer {

inline void require_floats(DType dtype) {
  require(is_float(dtype), "expected floating-point numbers, found {}", dtype);
}

inline void require_floats(const Inference& node, size_t index, std::string_view what) {
  require(is_float(node.dtype(index)), "{} must hold floating-point numbers, but has the type {}", what,
          node.dtype(index));
}

inline void require_integers(const Inference& node, size_t index, std::string_view what) {
  require(is_integer(node.dtype(index)), "{} must hold integers, but has the type {}", what, node.dtype(index));
}

/// An omitted input passes, and kUnknown stands for any size.
inline void require_shape(const Inference& node, size_t index, std::string_view what, const Shape& wanted) {
  if (!node.has_input(index)) return;
  require(may_equal(node.shape(index), wanted), "{} must have the shape {}, but has {}", what, show(wanted),
          show(node.shape(index)));
}

}  // namespace infer
