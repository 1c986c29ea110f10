#pragma once

#include <cstdint>

#include "core/fail.h"

namespace infer {

/// Apart and by value, so that the loops that check indices keep them in registers.
[[noreturn, gnu::noinline]] inline void refuse_index(int64_t index, int64_t size) {
  fail(ErrorKind::kInvalid, "the index {} is out of range for an axis of size {}", index, size);
}

/// The position that an index from a model's data names on an axis of `size`. Negative ones count from the end.
inline int64_t checked_index(int64_t index, int64_t size) {
  const int64_t position = index < 0 ? index + size : index;
  if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(size)) refuse_index(index, size);
  return position;
}

}  // namespace infer
