#include "layers/normalization.h"

#include "layers/loss.h"
#include "layers/softmax.h"
#include "tests/layers/expected_values.h"

namespace infer::test {
namespace {

TEST_CASE("softmax sums over one axis, or before opset 13 over all from it on") {
  check_result(Softmax{.axis = 1}, {ones({1, 2, 2})}, floats({1, 2, 2}, {0.5F, 0.5F, 0.5F, 0.5F}));
  check_result(Softmax{.axis = 1, .flatten = true}, {ones({1, 2, 2})}, floats({1, 2, 2}, {0.25F, 0.25F, 0.25F, 0.25F}));
  check_result(Softmax{.log = true}, {floats({2}, {0, -1000})}, floats({2}, {0, -1000}));
  check_result(Softmax{}, {ones({3, 0})}, ones({3, 0}));
}

TEST_CASE("a group normalization's scale may be given for each group") {
  check_result(GroupNormalization{.groups = 2, .epsilon = 0},
               {floats({1, 4}, {1, 3, 20, 10}), floats({2}, {2, 3}), floats({2}, {0, 1})},
               floats({1, 4}, {-2, 2, 4, -2}));
}

TEST_CASE("an even LRN window reaches further forwards") {
  check_result(LocalResponseNormalization{.size = 2, .alpha = 2, .beta = 0.5F, .bias = 0}, {floats({1, 2}, {3, 4})},
               floats({1, 2}, {0.6F, 1}));
}

TEST_CASE("a line of zeros has no norm to be divided by") {
  check_result(LpNormalization{.p = 1}, {floats({2, 2}, {0, 0, -1, 3})}, floats({2, 2}, {0, 0, -0.25F, 0.75F}));
}

TEST_CASE("normalizations and losses refuse operands that do not fit") {
  check_refusal(LayerNormalization{}, {ones({2, 3}), ones({2})}, "does not broadcast to [2, 3]");
  check_refusal(GroupNormalization{.groups = 2}, {ones({1, 3, 2}), ones({3}), ones({3})},
                "do not divide into 2 groups");
  check_refusal(GroupNormalization{}, {ones({1, 3, 2}), ones({3}), ones({1})}, "the bias must have the shape [3]");
  check_refusal(NegativeLogLikelihoodLoss{.ignore_index = -1}, {ones({2, 3}), int64s({2}, {-1, 3})}, "but is 3");
}

}  // namespace
}  // namespace infer::test
