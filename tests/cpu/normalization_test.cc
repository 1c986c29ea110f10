#include "layers/normalization.h"

#include <cmath>

#include "layers/scale_shift.h"
#include "layers/softmax.h"
#include "tests/cpu/image_layouts.h"

namespace infer::test {
namespace {

Tensor random_tensor(const Shape& shape, double low = -2, double high = 2) {
  return GraphBuilder(static_cast<uint32_t>(10 * high)).random(shape, DType::kFloat32, low, high);
}

TEST_CASE("softmax along every axis") {
  for (const bool log : {false, true}) {
    for (const int64_t axis : {0, 1, 2, -1}) {
      check_on_images(Softmax{.axis = axis, .log = log}, "softmax", {2, 21, 3, 37});
    }
    check_on_images(Softmax{.axis = 1, .log = log, .flatten = true}, "softmax", {2, 35, 6, 7});
  }
}

TEST_CASE("softmax of large, masked and undefined scores") {
  for (const bool log : {false, true}) {
    GraphBuilder built;
    Tensor scores = built.random({4, 19}, DType::kFloat32, 9990, 10000);
    const std::span<float> values = scores.values<float>();
    values[3] = values[18] = -INFINITY;
    values[19 + 17] = NAN;
    std::fill_n(values.begin() + 2 * 19, 19, -INFINITY);
    const ValueId x = built.input(scores);
    for (const int64_t axis : {0, 1}) built.output(built.add(Softmax{.axis = axis, .log = log}, {x}));
    check_kernel(built, "softmax");
  }
}

TEST_CASE("a log-probability near zero keeps its digits") {
  GraphBuilder built;
  const ValueId x = built.input(Tensor::of<float>({2, 2}, {0, -20, -20, 0}));
  // Magnified, since the tolerance is relative to the largest result.
  const ScaleShift magnify{.epilogue = {.scale = {-1e9F}, .activation = {Activation::Kind::kClip, 0, 10}}};
  for (const int64_t axis : {0, 1})
    built.output(built.add(magnify, {built.add(Softmax{.axis = axis, .log = true}, {x})}));
  check_kernel(built, "softmax");
}

TEST_CASE("layer and RMS normalization") {
  for (const int64_t length : {1, 7, 16, 77, 4200}) {
    GraphBuilder built;
    const ValueId x = built.input(built.random({2, 3, length}, DType::kFloat32, 9, 11));
    const ValueId scale = built.constant({length});
    const ValueId bias = built.input({1, 1, length});
    for (const ValueId y : built.add(LayerNormalization{}, {x, scale, bias}, 3)) built.output(y);
    for (const ValueId y : built.add(RMSNormalization{}, {x, scale}, 2)) built.output(y);
    built.output(built.add(LayerNormalization{.axis = 1}, {x, built.constant({3, 1}), built.scalar(2)}));
    built.output(built.add(LayerNormalization{.axis = 0}, {x}));
    check_kernel(built, "normalize_rows");
  }
}

TEST_CASE("a scale that differs from row to row is still applied") {
  GraphBuilder built;
  built.output(built.add(LayerNormalization{}, {built.input({4, 4}), built.constant({4, 1})}));
  check_against_reference(built);
}

TEST_CASE("group and instance normalization") {
  for (const Shape& shape : {Shape{2, 18, 7, 11}, {2, 6, 130}, {1, 36, 3, 2, 2}}) {
    const std::vector<Tensor> per_channel = {random_tensor({shape[1]}), random_tensor({shape[1]}, 0, 1)};
    check_on_images(GroupNormalization{}, "normalize_groups", shape, per_channel);
    check_on_images(GroupNormalization{.groups = 3}, "normalize_groups", shape, per_channel);
    check_on_images(GroupNormalization{.groups = 2}, "normalize_groups", shape,
                    {random_tensor({2}), random_tensor({2}, 0, 1)});
  }
}

TEST_CASE("a large mean does not swamp a group's variance") {
  GraphBuilder built;
  const ValueId x = built.input(built.random({1, 70, 70}, DType::kFloat32, 999, 1001));
  for (const ValueId image : {x, built.add(Transpose{{0, 2, 1}}, {x})}) {
    built.output(built.add(GroupNormalization{.groups = 7}, {image, built.constant({70}), built.constant({70})}));
  }
  check_kernel(built, "normalize_groups", {.relative = 2e-4});
}

TEST_CASE("local response normalization") {
  check_on_images(LocalResponseNormalization{.size = 5, .alpha = 2}, "local_response", {2, 37, 3, 4});
  check_on_images(LocalResponseNormalization{.size = 4, .alpha = 1, .beta = 0.6F, .bias = 2}, "local_response",
                  {1, 9, 5});
  check_on_images(LocalResponseNormalization{.size = 99, .alpha = 30}, "local_response", {1, 3, 2, 2});
}

TEST_CASE("scale and shift in every layout") {
  const Activation leaky{Activation::Kind::kLeakyRelu, 0.1F};
  for (const Shape& shape : {Shape{2, 37, 5, 4}, {2, 3, 90, 81}, {3, 20, 3}, {2, 33, 1, 1}, {5, 17}}) {
    const std::vector<float> each = to_vector<float>(random_tensor({shape[1]}));
    check_on_images(ScaleShift{.epilogue = {.scale = each, .shift = {0.5F}, .activation = leaky}}, "scale_shift",
                    shape);
    check_on_images(ScaleShift{.epilogue = {.scale = {3}}}, "scale_shift", shape);
    const int last = rank_of(shape) - 1;
    check_on_images(ScaleShift{.axis = last, .epilogue = {.shift = to_vector<float>(random_tensor({shape[last]}))}},
                    "scale_shift", shape);
    const Tensor mean = random_tensor({shape[1]}, -1, 1);
    check_on_images(BatchNormalization{.epilogue = {.activation = {Activation::Kind::kRelu}}}, "scale_shift", shape,
                    {random_tensor({shape[1]}), mean, mean, random_tensor({shape[1]}, 0.5, 3)});
  }
}

}  // namespace
}  // namespace infer::test
