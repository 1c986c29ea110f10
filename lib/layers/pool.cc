#include "layers/pool.h"

#include <array>
#include <cmath>
#include <limits>

#include "core/tap_range.h"

namespace infer {
namespace {

/// Where the window at `position` reads, as offsets into one channel's plane.
std::vector<int64_t> window_offsets(const std::vector<AxisWindow>& axes, Dims position) {
  std::vector<int64_t> offsets = {0};
  for (size_t index = 0; index < axes.size(); ++index) {
    const AxisWindow& axis = axes[index];
    const TapRange taps = taps_inside(axis, position[index]);
    std::vector<int64_t> extended;
    for (const int64_t offset : offsets) {
      for (int64_t tap = taps.first; tap < taps.first + taps.count; ++tap) {
        extended.push_back(offset * axis.input + axis.source(position[index], tap));
      }
    }
    offsets = std::move(extended);
  }
  return offsets;
}

int64_t to_column_major(int64_t offset, const std::vector<AxisWindow>& axes) {
  int64_t result = 0;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    result = result * axis->input + offset % axis->input;
    offset /= axis->input;
  }
  return result;
}

/// The offset of the first largest number; -1 if there is no number.
int64_t find_maximum(const double* plane, const std::vector<int64_t>& offsets) {
  int64_t best = -1;
  for (const int64_t offset : offsets) {
    if (best < 0 ? !std::isnan(plane[offset]) : plane[offset] > plane[best]) best = offset;
  }
  return best;
}

double average(const double* plane, const std::vector<int64_t>& offsets, double divisor) {
  double sum = 0;
  for (const int64_t offset : offsets) sum += plane[offset];
  return divisor > 0 ? sum / divisor : 0;
}

double lp_norm(const double* plane, const std::vector<int64_t>& offsets, double p) {
  double sum = 0;
  for (const int64_t offset : offsets) sum += std::pow(std::abs(plane[offset]), p);
  return std::pow(sum, 1 / p);
}

}  // namespace

std::vector<AxisWindow> Pool::axes(Dims x_shape) const {
  require(x_shape.size() >= (global ? 2U : 3U), "expected an input [N, C, spatial...], found {}", show(x_shape));
  const Dims sizes = x_shape.subspan(2);
  if (!global) return window.over(sizes, window.kernel);
  std::vector<AxisWindow> whole;
  for (const int64_t size : sizes) whole.push_back({.input = size, .kernel = size});
  return whole;
}

int64_t Pool::averaged_taps(const AxisWindow& axis, int64_t position) const {
  // What ceil_mode adds beyond the declared padding never counts.
  if (count_include_pad) return taps_within(axis, position, -axis.pad_begin, axis.input + axis.pad_end).count;
  return taps_inside(axis, position).count;
}

std::string_view Pool::name() const {
  constexpr std::array<std::string_view, 3> kNames = {"GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"};
  return kNames[static_cast<size_t>(op)].substr(global ? 0 : std::string_view("Global").size());
}

void Pool::infer_types(Inference& node) const {
  const DType dtype = node.dtype(0);
  require(is_float(dtype) || (op == Op::kMax && is_8_bit_integer(dtype)), "expected floating-point numbers{}, found {}",
          op == Op::kMax ? " or 8-bit integers" : "", dtype);
  require(op == Op::kMax || node.output_count() == 1, "expected one output, found {}", node.output_count());
  node.set_dtype(0, dtype);
  node.set_dtype(1, DType::kInt64);
}

void Pool::infer_shapes(Inference& node) const {
  require(op != Op::kLp || p > 0, "p must be positive, but is {}", p);
  const Shape& x = node.shape(0);
  const std::vector<AxisWindow> spatial = axes(x);
  Shape y = {x[0], x[1]};
  for (const AxisWindow& axis : spatial) y.push_back(axis.output);
  node.set_shape(0, y);
  node.set_shape(1, y);
}

void Pool::evaluate(Evaluation& node) const {
  const std::vector<AxisWindow> spatial = axes(node.shape(0));
  const Dims sizes = Dims(node.output_shape(0)).subspan(2);
  const int64_t input_plane = element_count(Dims(node.shape(0)).subspan(2));
  const int64_t output_plane = element_count(sizes);
  const int64_t planes = element_count(node.shape(0), 0, 2);
  const std::vector<double> x = node.read<double>(0);
  std::vector<double> y(node.output(0).size());
  std::vector<int64_t> indices(y.size(), -1);
  const double lowest = is_float(node.output_dtype(0))
                            ? -std::numeric_limits<double>::infinity()
                            : static_cast<double>(integer_range(node.output_dtype(0)).lowest);

  Shape position(sizes.size());
  for (int64_t pixel = 0; pixel < output_plane && planes > 0; ++pixel, next_index(position, sizes)) {
    check_deadline();
    const std::vector<int64_t> offsets = window_offsets(spatial, position);
    double divisor = 1;
    for (size_t axis = 0; axis < spatial.size(); ++axis) divisor *= averaged_taps(spatial[axis], position[axis]);
    for (int64_t plane = 0; plane < planes; ++plane) {
      const double* from = x.data() + plane * input_plane;
      const int64_t to = plane * output_plane + pixel;
      if (op != Op::kMax) {
        y[to] = op == Op::kAverage ? average(from, offsets, divisor) : lp_norm(from, offsets, p);
      } else if (const int64_t best = find_maximum(from, offsets); best >= 0) {
        y[to] = from[best];
        indices[to] = plane * input_plane + (column_major_indices ? to_column_major(best, spatial) : best);
      } else {
        y[to] = lowest;
      }
    }
  }
  node.write(0, y);
  node.write(1, indices);
}

double Pool::operations(const Inference& node) const {
  double count = element_count(*node.output(0).shape);
  for (const AxisWindow& axis : axes(node.shape(0))) count *= axis.kernel;
  return count;
}

void Pool::describe(Params& params) const {
  if (!global) window.describe(params);
  if (count_include_pad) params.add("count_include_pad", true);
  if (op == Op::kLp) params.add("p", p);
  if (column_major_indices) params.add("storage_order", 1);
}

}  // namespace infer
