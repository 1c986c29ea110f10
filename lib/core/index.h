#pragma once

#include <cstdint>

#include "core/fail.h"

namespace infer {

/// The position that an index from a model's data names on an axis of `size`. Negative ones count from the end.
inline int64_t checked_index(int64_t index, int64_t size) {
  require(index >= -size && index < size, "the index {} is out of range for an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

}  // namespace infer
