#include "layers/table_line.h"

#include <algorithm>
#include <limits>

namespace infer {
namespace {

constexpr double kLeastRoom = 2e-4;
constexpr double kSteepest = 256;

/// The offsets with which a slope gives the table. Their width is a concave function of the slope.
struct Offsets {
  Offsets(std::span<const int32_t> table, double slope) {
    for (size_t index = 0; index < table.size(); ++index) {
      const double centre = table[index] - slope * static_cast<double>(index);
      if (table[index] != table.front()) least = std::max(least, centre - 0.5);
      if (table[index] != table.back()) greatest = std::min(greatest, centre + 0.5);
    }
  }
  double width() const { return greatest - least; }

  double least = -std::numeric_limits<double>::infinity();
  double greatest = std::numeric_limits<double>::infinity();
};

}  // namespace

std::optional<Line> fit_line(std::span<const int32_t> table) {
  if (!std::ranges::is_sorted(table) || table.front() == table.back()) return std::nullopt;
  double flat = 0;
  double steep = kSteepest;
  while (steep - flat > 1e-9) {
    const double third = (steep - flat) / 3;
    if (Offsets(table, flat + third).width() < Offsets(table, steep - third).width()) {
      flat += third;
    } else {
      steep -= third;
    }
  }
  const Offsets offsets(table, flat);
  if (offsets.width() < kLeastRoom) return std::nullopt;
  return Line{flat, (offsets.least + offsets.greatest) / 2, table.front(), table.back()};
}

}  // namespace infer
