#pragma once

#include <algorithm>

#include "core/axis_window.h"
#include "core/shape.h"

namespace infer {

/// Consecutive taps of a window.
struct TapRange {
  int64_t first = 0;
  int64_t count = 0;
};

/// The taps of the window at `position` that read from `begin` up to `end`.
inline TapRange taps_within(const AxisWindow& axis, int64_t position, int64_t begin, int64_t end) {
  const int64_t origin = axis.source(position, 0);
  const int64_t first = ceil_div(std::max<int64_t>(begin - origin, 0), axis.dilation);
  const int64_t last = std::min(axis.kernel, ceil_div(std::max<int64_t>(end - origin, 0), axis.dilation));
  return last > first ? TapRange{first, last - first} : TapRange{};
}

/// The taps that read the input rather than its padding.
inline TapRange taps_inside(const AxisWindow& axis, int64_t position) {
  return taps_within(axis, position, 0, axis.input);
}

}  // namespace infer
