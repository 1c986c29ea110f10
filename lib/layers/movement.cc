#include "layers/movement.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "layers/shape_input.h"
#include "layers/strided.h"

namespace infer {
namespace {

AxisRange clamp_range(int64_t size, int64_t start, int64_t end, int64_t step) {
  require(step != 0, "a step must not be 0");
  if (size == kUnknown || size == 0) return {0, size, step};
  const auto place = [=](int64_t index, int64_t low, int64_t high) {
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  // A step longer than the axis takes one element at most, and so cannot overflow what it is multiplied with.
  step = std::clamp(step, -size, size);
  const int64_t first = place(start, 0, step > 0 ? size : size - 1);
  const int64_t span = step > 0 ? place(end, 0, size) - first : first - place(end, -1, size - 1);
  return span > 0 ? AxisRange{first, (span - 1) / std::abs(step) + 1, step} : AxisRange{0, 0, 1};
}

// Starts, ends, axes and steps; the last two may be empty.
using SliceLists = std::array<std::vector<int64_t>, 4>;

std::vector<AxisRange> slice_ranges(const Shape& shape, SliceLists lists, bool bounds_known) {
  auto [starts, ends, axes, steps] = std::move(lists);
  if (axes.empty()) {
    axes.resize(starts.size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  if (steps.empty()) steps.assign(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "starts, ends, axes and steps must be equally many, but are {}, {}, {} and {}", starts.size(), ends.size(),
          axes.size(), steps.size());
  std::vector<AxisRange> ranges(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) ranges[axis].count = shape[axis];
  size_t i = 0;
  for (const int axis : normalize_axes(axes, rank_of(shape))) {
    ranges[axis] = bounds_known ? clamp_range(shape[axis], starts[i], ends[i], steps[i]) : AxisRange{0, kUnknown};
    ++i;
  }
  return ranges;
}

}  // namespace

std::vector<int> Transpose::permutation(int rank) const {
  if (perm.empty()) {
    std::vector<int> reversed(rank);
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return reversed;
  }
  require(std::ssize(perm) == rank, "the permutation has {} axes, but the input has {}", perm.size(), rank);
  return normalize_axes(perm, rank);
}

void Transpose::infer_shapes(Inference& node) const {
  Shape shape;
  shape.reserve(node.rank(0));
  for (const int axis : permutation(node.rank(0))) shape.push_back(node.shape(0)[axis]);
  node.set_shape(0, std::move(shape));
}

void Transpose::evaluate(Evaluation& node) const {
  node.set_output(0, transposed(node.input(0), permutation(node.input(0).rank())));
}

void Transpose::describe(Params& params) const { params.add("perm", perm); }

void Concat::infer_types(Inference& node) {
  for (size_t index = 0; index < node.input_count(); ++index) node.require_same_dtype({0, index});
  node.set_dtype(0, node.dtype(0));
}

void Concat::infer_shapes(Inference& node) const {
  Shape shape = node.shape(0);
  const size_t joined = normalize_axis(axis, rank_of(shape));
  for (size_t index = 1; index < node.input_count(); ++index) {
    const Shape& part = node.shape(index);
    bool fits = part.size() == shape.size();
    for (size_t i = 0; fits && i < shape.size(); ++i) {
      fits = i == joined || may_equal(shape[i], part[i]);
      shape[i] = i == joined ? add_sizes(shape[i], part[i]) : std::max(shape[i], part[i]);
    }
    require(fits, "cannot join {} and {} along axis {}", show(node.shape(0)), show(part), joined);
  }
  node.set_shape(0, std::move(shape));
}

void Concat::evaluate(Evaluation& node) const {
  Tensor& result = node.output(0);
  if (result.size() == 0) return;
  const int joined = normalize_axis(axis, result.rank());
  const auto [outer, length, inner] = split_at(result.shape(), joined);
  int64_t first = 0;
  for (size_t index = 0; index < node.input_count(); ++index) {
    const int64_t count = node.shape(index)[joined] * inner;
    for (int64_t block = 0; block < outer; ++block) {
      copy_elements(node.input(index), block * count, result, block * length * inner + first, count);
    }
    first += count;
  }
}

void Concat::describe(Params& params) const { params.add("axis", axis); }

void Split::infer_shapes(Inference& node) const {
  Shape shape = node.shape(0);
  const int cut = normalize_axis(axis, rank_of(shape));
  const int64_t length = shape[cut];
  const auto parts = static_cast<int64_t>(node.output_count());
  require(parts > 0, "expected at least one output");
  std::vector<int64_t> sizes(parts, kUnknown);
  if (node.has_input(1) && element_count(node.shape(1)) != 0) {
    require(may_equal(element_count(node.shape(1)), parts),
            "expected {} sizes, one for each output, found the shape {}", parts, show(node.shape(1)));
    if (std::optional<std::vector<int64_t>> given = node.integers(1)) {
      sizes = std::move(*given);
      for (const int64_t size : sizes) require(size >= 0, "a part has the negative size {}", size);
      const int64_t total = std::accumulate(sizes.begin(), sizes.end(), int64_t{0}, add_sizes);
      require(may_equal(total, length), "the parts add up to {}, but axis {} has the size {}", total, cut, length);
    }
  } else if (length != kUnknown) {
    const int64_t each = length / parts + (length % parts != 0 ? 1 : 0);
    int64_t left = length;
    for (int64_t& size : sizes) {
      size = std::min(each, left);
      left -= size;
    }
  }
  for (int64_t part = 0; part < parts; ++part) {
    shape[cut] = sizes[part];
    node.set_shape(part, shape);
  }
}

void Split::evaluate(Evaluation& node) const {
  const Tensor& data = node.input(0);
  const int cut = normalize_axis(axis, data.rank());
  const Shape strides = dense_strides(data.shape());
  int64_t first = 0;
  for (size_t part = 0; part < node.output_count(); ++part) {
    node.set_output(part, read_strided(data, node.output_shape(part), strides, first * strides[cut]));
    first += node.output_shape(part)[cut];
  }
}

void Split::describe(Params& params) const { params.add("axis", axis); }

std::vector<AxisRange> Slice::ranges(const Inference& node) {
  const auto unknown = [&] { return std::vector<AxisRange>(node.rank(0), {0, kUnknown}); };
  SliceLists lists;
  bool bounds_known = true;
  for (size_t index = 1; index <= lists.size(); ++index) {
    if (index > 2 && !node.has_input(index)) continue;
    const int64_t length = list_length(node, index);
    std::optional<std::vector<int64_t>> values = node.integers(index);
    if (!values && (index == 3 || length == kUnknown)) return unknown();
    bounds_known &= values.has_value();
    lists[index - 1] = values ? std::move(*values) : std::vector<int64_t>(length);
  }
  return slice_ranges(node.shape(0), std::move(lists), bounds_known);
}

void Slice::infer_shapes(Inference& node) {
  Shape shape;
  shape.reserve(node.rank(0));
  for (const AxisRange& range : ranges(node)) shape.push_back(range.count);
  node.set_shape(0, std::move(shape));
}

void Slice::evaluate(Evaluation& node) {
  SliceLists lists;
  for (size_t index = 1; index <= lists.size(); ++index) {
    if (node.has_input(index)) lists[index - 1] = node.read<int64_t>(index);
  }
  const std::vector<AxisRange> ranges = slice_ranges(node.shape(0), std::move(lists), true);
  Shape strides = dense_strides(node.shape(0));
  int64_t first = 0;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    first += ranges[axis].first * strides[axis];
    strides[axis] *= ranges[axis].step;
  }
  node.set_output(0, read_strided(node.input(0), node.output_shape(0), strides, first));
}

void Expand::infer_shapes(Inference& node) {
  if (const auto shape = shape_from_input(node, 1)) node.set_shape(0, broadcast_shapes(node.shape(0), *shape));
}

void Expand::evaluate(Evaluation& node) { node.set_output(0, broadcast(node.input(0), node.output_shape(0))); }

void Tile::infer_shapes(Inference& node) {
  Shape shape = node.shape(0);
  const Shape repeats = shape_from_input(node, 1).value_or(Shape(shape.size(), kUnknown));
  require(repeats.size() == shape.size(), "expected {} repeats, one for each axis, found {}", shape.size(),
          repeats.size());
  std::ranges::transform(shape, repeats, shape.begin(), multiply_sizes);
  node.set_shape(0, std::move(shape));
}

void Tile::evaluate(Evaluation& node) {
  const Shape& shape = node.output_shape(0);
  if (element_count(shape) == 0) return node.set_output(0, node.output(0));
  Tensor result = node.input(0);
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    const auto [outer, length, inner] = split_at(result.shape(), axis);
    Shape grown = result.shape();
    grown[axis] = shape[axis];
    result = broadcast(result.reshaped({outer, 1, length * inner}), {outer, shape[axis] / length, length * inner})
                 .reshaped(grown);
  }
  node.set_output(0, result);
}

Shape BlockShuffle::split_shape(Dims input) const {
  if (!to_space) return {input[0], input[1], input[2] / block, block, input[3] / block, block};
  const int64_t channels = input[1] / block / block;
  if (blocks_innermost) return {input[0], channels, block, block, input[2], input[3]};
  return {input[0], block, block, channels, input[2], input[3]};
}

std::vector<int> BlockShuffle::permutation() const {
  using Axes = std::vector<int>;
  if (to_space) return blocks_innermost ? Axes{0, 1, 4, 2, 5, 3} : Axes{0, 3, 4, 1, 5, 2};
  return blocks_innermost ? Axes{0, 1, 3, 5, 2, 4} : Axes{0, 3, 5, 1, 2, 4};
}

void BlockShuffle::infer_shapes(Inference& node) const {
  const Shape& input = node.shape(0);
  require(input.size() == 4, "expected an input of rank 4, found the shape {}", show(input));
  require(block > 0, "the block size must be positive, but is {}", block);
  const auto scale = [&](int64_t size, int64_t factor, bool grow) {
    if (grow || size == kUnknown) return multiply_sizes(size, factor);
    require(size % factor == 0, "the shape {} does not divide into blocks of {} x {}", show(input), block, block);
    return size / factor;
  };
  node.set_shape(0, {input[0], scale(input[1], multiply_sizes(block, block), !to_space),
                     scale(input[2], block, to_space), scale(input[3], block, to_space)});
}

void BlockShuffle::evaluate(Evaluation& node) const {
  const Tensor split = node.input(0).reshaped(split_shape(node.shape(0)));
  node.set_output(0, transposed(split, permutation()).reshaped(node.output_shape(0)));
}

void BlockShuffle::describe(Params& params) const {
  params.add("blocksize", block);
  params.add("mode", blocks_innermost ? "CRD" : "DCR");
}

AxisRange Trilu::kept(int64_t row, int64_t columns, int64_t diagonal) const {
  const int64_t edge = row + std::clamp(diagonal, -row - 1, columns - row);
  if (!upper) return {0, std::min(edge + 1, columns)};
  const int64_t first = std::max<int64_t>(edge, 0);
  return {first, columns - first};
}

void Trilu::infer_shapes(Inference& node) {
  require(node.rank(0) >= 2, "expected matrices, found the shape {}", show(node.shape(0)));
  if (node.has_input(1)) static_cast<void>(integer_from_input(node, 1));
  node.set_shape(0, node.shape(0));
}

void Trilu::evaluate(Evaluation& node) const {
  const Tensor& data = node.input(0);
  const int64_t diagonal = node.has_input(1) ? to_scalar<int64_t>(node.input(1)) : 0;
  const int64_t rows = data.shape()[data.rank() - 2];
  const int64_t columns = data.shape().back();
  Tensor result = zeros(data.dtype(), data.shape());
  for (int64_t row = 0; row * columns < data.size(); ++row) {
    const AxisRange range = kept(row % rows, columns, diagonal);
    copy_elements(data, row * columns + range.first, result, row * columns + range.first, range.count);
  }
  node.set_output(0, result);
}

void Trilu::describe(Params& params) const { params.add("upper", upper); }

}  // namespace infer
