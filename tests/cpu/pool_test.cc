#include "layers/pool.h"

#include <cmath>

#include "tests/cpu/image_layouts.h"

namespace infer::test {
namespace {

using Op = Pool::Op;

TEST_CASE("pooling windows of one to three axes") {
  const std::vector<std::pair<Shape, Window>> cases = {
      {{2, 3, 11}, {.kernel = {4}, .strides = {3}, .pads = {3, 1}, .ceil_mode = true}},
      {{1, 1, 7, 6}, {.kernel = {2, 3}, .auto_pad = AutoPad::kSameLower}},
      {{2, 245, 5, 4}, {.kernel = {3, 2}, .strides = {2, 1}, .dilations = {1, 2}, .pads = {1, 0, 2, 1}}},
      {{1, 19, 31, 29}, {.kernel = {3, 3}, .strides = {2, 2}, .pads = {1, 1, 0, 0}, .ceil_mode = true}},
      {{2, 8, 4, 3, 5}, {.kernel = {2, 3, 2}, .strides = {2, 1, 3}, .pads = {0, 1, 1, 1, 1, 0}}},
      {{1, 5, 1, 2}, {.kernel = {1, 2}, .dilations = {1, 3}, .pads = {2, 1, 0, 1}}},
  };
  for (const auto& [shape, window] : cases) {
    check_on_images(Pool{.op = Op::kMax, .window = window}, "pool", shape);
    check_on_images(Pool{.op = Op::kMax, .window = window}, "pool", shape, {}, DType::kInt8);
    check_on_images(Pool{.op = Op::kMax, .window = window}, "pool", shape, {}, DType::kUint8);
    check_on_images(Pool{.op = Op::kAverage, .window = window}, "pool", shape);
    check_on_images(Pool{.op = Op::kAverage, .window = window, .count_include_pad = true}, "pool", shape);
  }
}

TEST_CASE("global pooling") {
  for (const Shape& shape :
       {Shape{2, 37, 7, 7}, {3, 5, 19, 23}, {2, 18, 1, 1}, {1, 1, 300}, {1, 4, 2, 3, 2, 2}, {3, 9}}) {
    check_on_images(Pool{.op = Op::kMax, .global = true}, "pool", shape);
    check_on_images(Pool{.op = Op::kAverage, .global = true}, "pool", shape);
  }
}

TEST_CASE("the maximum of a pool skips NaN wherever it stands") {
  GraphBuilder built;
  const ValueId x = built.input(Tensor::of<float>({1, 2, 4}, {NAN, -2, -3, NAN, NAN, NAN, NAN, NAN}));
  built.output(built.add(Pool{.window = {.kernel = {2}}}, {x}));
  built.output(built.add(Pool{.global = true}, {x}));
  check_kernel(built, "pool");
}

}  // namespace
}  // namespace infer::test
