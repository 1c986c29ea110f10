#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <array>

#include "layers/movement.h"
#include "runtime/view.h"
#include "tests/support/harness.h"

// Feeds kernels the layouts that they meet inside a network.
namespace infer::test {

enum class ImageLayout : uint8_t { kPlanar, kChannelsLast, kPartOfConcat };
inline constexpr std::array kImageLayouts = {ImageLayout::kPlanar, ImageLayout::kChannelsLast,
                                             ImageLayout::kPartOfConcat};

/// A random value of the shape [N, C, ...] that lies in memory as `layout` says.
inline ValueId image_in(ImageLayout layout, GraphBuilder& built, const Shape& shape, DType dtype = DType::kFloat32) {
  if (layout == ImageLayout::kPlanar) return built.input(shape, dtype);
  const Order order = channels_last(rank_of(shape));
  Shape stored;
  Shape permutation(shape.size());
  for (const int axis : order) {
    permutation[axis] = rank_of(stored);
    stored.push_back(shape[axis]);
  }
  if (layout == ImageLayout::kPartOfConcat) stored.back() += 3;
  const ValueId whole = built.add(Transpose{permutation}, {built.input(stored, dtype)});
  if (layout == ImageLayout::kChannelsLast) return whole;
  return built.add(Slice{}, {whole, built.integers({2}), built.integers({2 + shape[1]}), built.integers({1})});
}

inline void check_kernel(const GraphBuilder& built, std::string_view kernel, Tolerance tolerance = {}) {
  check_against_reference(built, tolerance);
  const std::vector<std::string> used = kernels_used(built, {.fuse = false});
  CHECK(std::ranges::count(used, "portable") == 0);
  CHECK(std::ranges::any_of(used, [&](const std::string& name) { return name.starts_with(kernel); }));
}

/// Holds a layer's kernel against the reference, on an image in each layout followed by constant operands.
inline void check_on_images(const Layer& layer, std::string_view kernel, const Shape& shape,
                            const std::vector<Tensor>& operands = {}, DType dtype = DType::kFloat32) {
  INFO(fmt::format("{} of {} {}", layer.name(), dtype, show(shape)));
  GraphBuilder built;
  for (const ImageLayout layout : kImageLayouts) {
    std::vector<ValueId> inputs = {image_in(layout, built, shape, dtype)};
    for (const Tensor& operand : operands) inputs.push_back(operand.defined() ? built.constant(operand) : kNoValue);
    // The results are written into a Concat, and so with a pitch where they are channels-last.
    const ValueId y = built.add(layer, inputs);
    const ValueId other = built.input(*built.graph.fact(y).shape, dtype);
    built.output(built.add(Transpose{}, {built.add(Concat{.axis = 1}, {other, y})}));
    inputs.front() = image_in(layout, built, shape, dtype);
    built.output(built.add(layer, inputs));
  }
  check_kernel(built, kernel);
}

}  // namespace infer::test
