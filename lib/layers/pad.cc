// The layers of movement.h that add or remove borders.

#include <algorithm>
#include <array>

#include "layers/movement.h"
#include "layers/shape_input.h"
#include "layers/strided.h"

namespace infer {
namespace {

std::vector<int64_t> pads_of_all_axes(Dims pads, Dims given_axes, int rank) {
  std::vector<int64_t> all(2 * rank);
  if (pads.empty() && given_axes.empty()) return all;
  const std::vector<int> axes = named_or_all(given_axes, rank);
  require(pads.size() == 2 * axes.size(), "expected {} pads, two for each axis, found {}", 2 * axes.size(),
          pads.size());
  constexpr int64_t kLongest = int64_t{1} << 60;  // Sums of a few cannot overflow.
  for (const int64_t pad : pads) require(pad > -kLongest && pad < kLongest, "the pad {} is too large", pad);
  for (size_t i = 0; i < axes.size(); ++i) {
    all[axes[i]] = pads[i];
    all[axes[i] + rank] = pads[i + axes.size()];
  }
  return all;
}

int64_t size_after_cropping(int64_t size, int64_t before, int64_t after) {
  return size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
}

Tensor padded(const Pad& layer, Tensor data, Dims pads, const Tensor& filler) {
  const int rank = data.rank();
  for (int axis = 0; axis < rank; ++axis) {
    if (pads[axis] == 0 && pads[axis + rank] == 0) continue;
    data = take(data, axis, layer.sources(data.shape()[axis], pads[axis], pads[axis + rank]), filler);
  }
  return data;
}

}  // namespace

std::optional<std::vector<int64_t>> Pad::pads(const Inference& node) {
  const std::optional<std::vector<int64_t>> given = node.integers(1);
  const std::optional<std::vector<int64_t>> axes = node.has_input(3) ? node.integers(3) : std::vector<int64_t>();
  if (!given || !axes) return std::nullopt;
  return pads_of_all_axes(*given, *axes, node.rank(0));
}

std::vector<int64_t> Pad::sources(int64_t size, int64_t before, int64_t after) const {
  check_memory(byte_count(DType::kInt64, size + before + after), "a padded axis");
  // Cropping comes first, so that what is cropped is not mirrored or repeated either.
  const int64_t cropped = std::max<int64_t>(-before, 0);
  const int64_t length = size_after_cropping(size, before, after);
  const auto wrap = [](int64_t i, int64_t period) { return (i % period + period) % period; };
  std::vector<int64_t> positions(size + before + after);
  int64_t next = -before - cropped;
  for (int64_t& position : positions) {
    const int64_t i = next++;
    if (mode == PadMode::kConstant) {
      position = i >= 0 && i < length ? cropped + i : -1;
    } else if (mode == PadMode::kEdge || length == 1) {
      position = cropped + std::clamp<int64_t>(i, 0, length - 1);
    } else if (mode == PadMode::kWrap) {
      position = cropped + wrap(i, length);
    } else {
      position = cropped + length - 1 - std::abs(wrap(i, 2 * (length - 1)) - (length - 1));
    }
  }
  return positions;
}

void Pad::infer_types(Inference& node) {
  node.require_same_dtype({0, 2});
  node.set_dtype(0, node.dtype(0));
}

void Pad::infer_shapes(Inference& node) const {
  Shape shape = node.shape(0);
  const int rank = rank_of(shape);
  if (node.has_input(2)) {
    require(element_count(node.shape(2)) <= 1, "the constant must be a single value, but has the shape {}",
            show(node.shape(2)));
  }
  const std::optional<std::vector<int64_t>> all = pads(node);
  if (!all) return node.set_shape(0, Shape(rank, kUnknown));
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = shape[axis];
    if (size == kUnknown) continue;
    const int64_t before = (*all)[axis];
    const int64_t after = (*all)[axis + rank];
    require(before + after >= -size, "the pads {} and {} remove more than axis {} of size {} has", before, after, axis,
            size);
    shape[axis] = before + after < 0 ? size + before + after : add_sizes(size, before + after);
    require(mode == PadMode::kConstant || shape[axis] == 0 || size_after_cropping(size, before, after) > 0,
            "axis {} has no elements to pad with", axis);
  }
  node.set_shape(0, std::move(shape));
}

void Pad::evaluate(Evaluation& node) const {
  const Tensor& data = node.input(0);
  if (element_count(node.output_shape(0)) == 0) return node.set_output(0, node.output(0));
  const std::vector<int64_t> axes = node.has_input(3) ? node.read<int64_t>(3) : std::vector<int64_t>();
  const Tensor filler = node.has_input(2) && node.input(2).size() == 1 ? node.input(2) : zeros(data.dtype(), {});
  node.set_output(0, padded(*this, data, pads_of_all_axes(node.read<int64_t>(1), axes, data.rank()), filler));
}

void Pad::describe(Params& params) const {
  constexpr auto kNames = std::to_array<std::string_view>({"constant", "reflect", "edge", "wrap"});
  params.add("mode", kNames.at(static_cast<size_t>(mode)));
}

void CenterCropPad::infer_shapes(Inference& node) const {
  Shape shape = node.shape(0);
  const std::vector<int> changed = named_or_all(axes, rank_of(shape));
  const Shape sizes = shape_from_input(node, 1).value_or(Shape(changed.size(), kUnknown));
  require(sizes.size() == changed.size(), "expected {} sizes, found {}", changed.size(), sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) shape[changed[i]] = sizes[i];
  node.set_shape(0, std::move(shape));
}

void CenterCropPad::evaluate(Evaluation& node) {
  const Tensor& data = node.input(0);
  std::vector<int64_t> pads(2 * data.rank());
  for (int axis = 0; axis < data.rank(); ++axis) {
    const int64_t growth = node.output_shape(0)[axis] - data.shape()[axis];
    pads[axis] = growth / 2;
    pads[axis + data.rank()] = growth - growth / 2;
  }
  node.set_output(0, padded(Pad{}, data, pads, zeros(data.dtype(), {})));
}

void CenterCropPad::describe(Params& params) const {
  if (!axes.empty()) params.add("axes", axes);
}

}  // namespace infer
