#include "layers/pool.h"

#include "layers/unpool.h"
#include "tests/layers/expected_values.h"

namespace infer::test {
namespace {

Pool padded_average(const Window& window) {
  return {.op = Pool::Op::kAverage, .window = window, .count_include_pad = true};
}

TEST_CASE("an average counts declared padding, but not what ceil_mode adds") {
  check_result(padded_average({.kernel = {4}, .strides = {3}, .pads = {1, 1}, .ceil_mode = true}), {ones({1, 1, 6})},
               floats({1, 1, 3}, {0.75F, 1, 0.5F}));
  check_result(padded_average({.kernel = {2}, .auto_pad = AutoPad::kSameLower}), {ones({1, 1, 3})},
               floats({1, 1, 3}, {0.5F, 1, 1}));
}

TEST_CASE("padding never wins a maximum, and no window starts past the input") {
  const Tensor x = floats({1, 1, 4}, {-4, -3, -2, -1});
  check_result(Pool{.window = {.kernel = {3}, .strides = {3}, .pads = {2, 0}}}, {x}, floats({1, 1, 2}, {-4, -1}));
  check_result(Pool{.window = {.kernel = {1}, .strides = {2}, .ceil_mode = true}}, {x}, floats({1, 1, 2}, {-4, -2}));
}

TEST_CASE("the indices of maxima count through channels, and MaxUnpool follows them") {
  const Window window{.kernel = {2, 3}};
  const Tensor x = floats({1, 2, 2, 3}, {0, 5, 0, 0, 5, 0, 0, 0, 0, 7, 0, 0});
  const std::vector<Tensor> pooled = evaluate(Pool{.window = window}, {x}, 2);
  CHECK(to_vector<int64_t>(pooled[1]) == Shape{1, 9});
  CHECK(to_vector<int64_t>(evaluate(Pool{.window = window, .column_major_indices = true}, {x}, 2)[1]) == Shape{2, 7});
  check_result(MaxUnpool{window}, pooled, floats({1, 2, 2, 3}, {0, 5, 0, 0, 0, 0, 0, 0, 0, 7, 0, 0}));
  check_refusal(MaxUnpool{window}, {pooled[0], int64s({1, 2, 1, 1}, {0, 12})}, "the index 12 lies outside");
}

TEST_CASE("pools of empty batches and of unfit windows") {
  check_result(Pool{.window = {.kernel = {2}}}, {ones({0, 3, 4})}, ones({0, 3, 3}));
  check_refusal(Pool{.window = {.kernel = {5}}}, {ones({1, 1, 4})}, "does not fit");
  check_refusal(Pool{.window = {.kernel = {2}}}, {ones({1, 1, 4, 4})}, "2 spatial dimensions");
  check_refusal(Col2Im{}, {ones({1, 4, 5}), int64s({2}, {3, 3}), int64s({2}, {2, 2})}, "has 4 blocks");
}

}  // namespace
}  // namespace infer::test
