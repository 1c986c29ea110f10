#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace infer {

/// clamp(round(slope * index + offset), low, high)
struct Line {
  double slope;
  double offset;
  int32_t low;
  int32_t high;
};

/// A rising line that gives every entry of a table, with room for the errors of float32. A table that only changes a
/// scale has one, and as arithmetic it joins the kernel before it, which a look-up cannot.
std::optional<Line> fit_line(std::span<const int32_t> table);

}  // namespace infer
