#include "layers/conv.h"
#include "tests/cpu/image_layouts.h"

namespace infer::test {
namespace {

void check_conv_transpose(ConvTranspose layer, const Shape& x, const Shape& weights) {
  GraphBuilder random;
  const int64_t filters = weights[1] * layer.group;
  check_on_images(layer, "conv_transpose", x, {random.random(weights)});
  layer.epilogue = {.scale = to_vector<float>(random.random({filters})),
                    .shift = to_vector<float>(random.random({filters})),
                    .activation = {Activation::Kind::kLeakyRelu, 0.2F}};
  check_on_images(layer, "conv_transpose", x, {random.random(weights), random.random({filters})});
}

TEST_CASE("transposed convolution along one axis") {
  check_conv_transpose({.window = {.strides = {4}, .pads = {2, 2}}}, {2, 10, 150}, {10, 18, 8});
  check_conv_transpose({.window = {.strides = {5}, .pads = {0, 1}}, .output_padding = {3}}, {1, 3, 7}, {3, 2, 3});
  check_conv_transpose({.window = {.strides = {3}, .pads = {1, 2}}, .group = 2}, {1, 4, 5}, {4, 5, 3});
  check_conv_transpose({.window = {.strides = {3}}, .output_padding = {1}}, {1, 4, 5}, {4, 5, 3});
  check_conv_transpose({.window = {.strides = {2}, .dilations = {4}}, .group = 2}, {2, 6, 9}, {6, 5, 3});
}

TEST_CASE("transposed convolution of images and volumes") {
  check_conv_transpose({.window = {.strides = {2, 2}}}, {2, 9, 13, 21}, {9, 24, 2, 2});
  check_conv_transpose({.window = {.strides = {2, 2}}}, {1, 9, 30, 41}, {9, 1, 2, 2});
  check_conv_transpose({.window = {.strides = {2, 2}, .pads = {1, 1, 1, 1}}}, {2, 5, 19, 11}, {5, 17, 4, 4});
  check_conv_transpose(
      {.window = {.strides = {3, 1}, .dilations = {2, 3}, .pads = {2, 0, 1, 4}}, .group = 3, .output_padding = {1, 0}},
      {2, 6, 4, 5}, {6, 3, 3, 2});
  check_conv_transpose({.window = {.strides = {2, 2}, .auto_pad = AutoPad::kSameUpper}, .group = 21}, {2, 21, 5, 6},
                       {21, 1, 4, 3});
  check_conv_transpose({.window = {.strides = {3, 2}}, .output_shape = {10, 8}}, {1, 2, 3, 3}, {2, 3, 3, 3});
  check_conv_transpose({.window = {.strides = {2, 1, 2}, .pads = {1, 0, 0, 0, 1, 1}}}, {2, 3, 3, 4, 2},
                       {3, 4, 3, 2, 3});
}

TEST_CASE("transposed convolution in several bands, by weights that the run gives") {
  GraphBuilder built;
  const ConvTranspose line{.window = {.strides = {3}, .dilations = {2}, .pads = {4, 1}}};
  built.output(built.add(line, {built.input({2, 2, 1100}), built.input({2, 70, 5}), built.input({70})}));
  const ConvTranspose image{.window = {.strides = {1, 2}, .dilations = {3, 1}}};
  built.output(built.add(image, {built.input({1, 2, 27, 60}), built.input({2, 40, 3, 3})}));
  check_kernel(built, "conv_transpose");
}

}  // namespace
}  // namespace infer::test
