#include "layers/conv.h"
#include "layers/pool.h"
#include "tests/passes/rewritten.h"

namespace infer::test {
namespace {

struct Transition : Formulas {
  Conv conv{.group = 2, .epilogue = {{2}, {0.5F}}};
  Pool pool{.op = Pool::Op::kAverage, .window = {.kernel = {2, 3}, .strides = {2, 2}}};

  std::string order() {
    return layers(add(pool, {add(conv, {input({2, 6, 7, 8}), constant({4, 3, 1, 1}), constant({4})})}));
  }
};

TEST_CASE_FIXTURE(Transition, "an average goes before a pointwise convolution") {
  SUBCASE("over windows") { CHECK(order() == "AveragePool Conv"); }
  SUBCASE("over the whole picture") {
    pool.global = true;
    CHECK(order() == "GlobalAveragePool Conv");
  }
}

TEST_CASE_FIXTURE(Transition, "an average stays behind what it does not commute with") {
  SUBCASE("an activation") { conv.epilogue.activation = {Activation::Kind::kRelu}; }
  SUBCASE("a stride") { conv.window.strides = {2, 1}; }
  SUBCASE("the convolution's padding") { conv.window.pads = {0, 1, 0, 0}; }
  SUBCASE("its own padding") {
    pool.window.pads = {1, 0, 0, 0};
    pool.count_include_pad = true;
  }
  CHECK(order() == "Conv AveragePool");
}

}  // namespace
}  // namespace infer::test
