#include <cmath>

#include "layers/detection.h"
#include "layers/resize.h"
#include "layers/sampling.h"
#include "tests/layers/expected_values.h"

namespace infer::test {
namespace {

using Coordinates = Resize::Coordinates;
using Rounding = Resize::Rounding;

TEST_CASE("resizing keeps the centres of pixels in place") {
  const Tensor x = floats({4}, {10, 20, 30, 40});
  const Resize linear{.mode = Resize::Mode::kLinear, .coordinates = Coordinates::kPytorchHalfPixel};
  check_result(linear, {x, {}, {}, int64s({1}, {2})}, floats({2}, {15, 35}));
  check_result(linear, {x, {}, ones({0}), int64s({1}, {1})}, floats({1}, {10}));
  check_result(Resize{.rounding = Rounding::kDown}, {x, {}, floats({1}, {2})},
               floats({8}, {10, 10, 10, 20, 20, 30, 30, 40}));
}

TEST_CASE("the rounding error of a scale moves neither a size nor a neighbour") {
  const Tensor x = floats({10}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Resize nearest{.coordinates = Coordinates::kAsymmetric, .rounding = Rounding::kDown};
  check_result(nearest, {x, {}, floats({1}, {0.7F})}, floats({7}, {0, 1, 2, 4, 5, 7, 8}));
  check_result(nearest, {x, {}, floats({1}, {0.6F})}, floats({6}, {0, 1, 3, 5, 6, 8}));
}

TEST_CASE("resizing strings, and integers that overshoot") {
  check_result(Resize{}, {Tensor::of<std::string>({2}, {"a", "b"}), {}, floats({1}, {2})},
               Tensor::of<std::string>({4}, {"a", "a", "b", "b"}));
  check_result(Resize{.mode = Resize::Mode::kCubic}, {Tensor::of<uint8_t>({2}, {0, 255}), {}, floats({1}, {2})},
               Tensor::of<uint8_t>({4}, {0, 58, 197, 255}));
}

TEST_CASE("resizing refuses what has no meaning") {
  check_refusal(Resize{}, {ones({2})}, "found neither");
  check_refusal(Resize{}, {ones({2}), {}, ones({1}), int64s({1}, {2})}, "found both");
  check_refusal(Resize{}, {ones({2}), {}, floats({1}, {NAN})}, "must be positive");
  check_refusal(Resize{}, {ones({2}), {}, floats({1}, {1e30F})}, "would have the size");
  check_refusal(Resize{}, {ones({0}), {}, {}, int64s({1}, {2})}, "an empty axis");
  check_refusal(Resize{.axes = {0, -1}}, {ones({2}), {}, ones({2})}, "twice");
}

TEST_CASE("a grid may point anywhere") {
  const Tensor x = floats({1, 1, 2}, {3, 5});
  const Tensor grid = floats({1, 4, 1}, {0, 1e30F, -INFINITY, NAN});
  check_result(GridSample{}, {x, grid}, floats({1, 1, 4}, {4, 0, 0, 0}));
  check_result(GridSample{.padding = GridSample::Padding::kBorder}, {x, grid}, floats({1, 1, 4}, {4, 5, 3, 3}));
}

TEST_CASE("pooling boxes") {
  const Tensor x = floats({1, 1, 2, 4}, {-1, -2, -3, -4, -5, -6, -7, -8});
  check_result(MaxRoiPool{.width = 3, .spatial_scale = 0.5F}, {x, floats({1, 5}, {0, 2, 0, 12, 2})},
               floats({1, 1, 1, 3}, {-2, -4, 0}));
  check_refusal(MaxRoiPool{}, {x, floats({1, 5}, {1, 0, 0, 1, 1})}, "the sample 1 of a batch of 1");
  check_refusal(RoiAlign{}, {x, floats({1, 4}, {0, 0, INFINITY, 1}), int64s({1}, {0})}, "out of range");
}

TEST_CASE("suppression prefers the first of equal scores and ignores NaN") {
  const Tensor boxes = floats({1, 3, 4}, {5, 5, 6, 6, 0, 0, 1, 1, 1, 1, 0, 0});
  const Tensor scores = floats({1, 1, 3}, {NAN, -2, -2});
  check_result(NonMaxSuppression{}, {boxes, scores, int64s({}, {9})}, int64s({1, 3}, {0, 0, 1}));
  check_result(NonMaxSuppression{}, {boxes, scores}, int64s({0, 3}, {}));
}

TEST_CASE("RoiAlign skips the samples of a box that lie far outside the image") {
  // Of the samples along each axis, those at -0.5, 0.5 ... 3.5 read the image.
  const RoiAlign layer{.half_pixel = false};
  for (const float reach : {16.0F, 0x1p30F}) {
    const Tensor box = floats({1, 4}, {-reach, -reach, reach, reach});
    const Tensor mean = evaluate(layer, {ones({1, 1, 4, 4}), box, int64s({1}, {0})})[0];
    CHECK(to_scalar<double>(mean) * 4 * reach * reach == doctest::Approx(25));
  }
}

}  // namespace
}  // namespace infer::test
