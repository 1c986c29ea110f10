#include <doctest/doctest.h>

#include "layers/activate.h"
#include "layers/attention.h"
#include "layers/conv.h"
#include "layers/elementwise.h"
#include "layers/movement.h"
#include "layers/normalization.h"
#include "layers/pool.h"
#include "tests/support/quantized.h"
#include "tests/support/random_graph.h"

// OpenVINO rewrites a model again, so layers that are right alone may be wrong together.
namespace infer::test {
namespace {

constexpr Tolerance kWithinAStep = {.relative = 0.02, .steps = 1};

void check_on_ov(const GraphBuilder& built, Tolerance allowed = {}) {
  check_against_reference(built, {.backend = "ov", .threads = 1}, allowed);
}

ValueId relu(GraphBuilder& g, ValueId x) { return g.add(Activate{{Activation::Kind::kRelu}}, {x}); }

/// `queries` are [2, 4, rows, 5].
ValueId attend(GraphBuilder& g, ValueId queries) {
  return g.add(ScaledDotProduct{}, {queries, g.input({2, 4, 5, 8}), g.input({2, 4, 8, 5})});
}

TEST_CASE("random graphs agree with the reference") {
  for_random_graphs(350, [](const GraphBuilder& built, Tolerance allowed) { check_on_ov(built, allowed); });
}

TEST_CASE("attention with as many rows as heads") {
  GraphBuilder g;
  g.output(g.add(Transpose{{0, 2, 1, 3}}, {attend(g, relu(g, g.input({2, 4, 4, 5})))}));
  check_on_ov(g);
}

TEST_CASE("attention with a residual") {
  GraphBuilder g;
  const ValueId skip = relu(g, g.input({2, 4, 3, 5}));
  const ValueId sum = g.add(Binary{BinaryOp::kAdd}, {skip, attend(g, g.input({2, 4, 3, 5}))});
  g.output(g.add(LayerNormalization{}, {sum}));
  check_on_ov(g);
}

TEST_CASE("a factor that broadcasts a normalisation's result") {
  GraphBuilder g;
  const ValueId normalized = g.add(RMSNormalization{}, {g.input({2, 4, 1})});
  g.output(relu(g, g.add(Binary{BinaryOp::kMul}, {normalized, g.constant({1, 1, 3})})));
  check_on_ov(g);
}

TEST_CASE("a factor for each column before a convolution") {
  GraphBuilder g;
  const ValueId x = g.add(Binary{BinaryOp::kMul}, {g.input({2, 6, 4, 3}), g.constant({1, 1, 3})});
  g.output(g.add(Conv{{.pads = {1, 1, 1, 1}}, 2}, {x, g.constant({6, 3, 3, 3})}));
  check_on_ov(g);
}

TEST_CASE("windows that hold only padding") {
  GraphBuilder g;
  g.output(g.add(Conv{{.pads = {2, 2, 1, 1}}}, {g.input({2, 1, 6, 16}), g.constant({1, 1, 3, 1})}));
  const Conv strided = {{.strides = {2, 2}, .pads = {2, 0, 1, 2}}};
  g.output(g.add(strided, {g.input({1, 2, 16, 8}), g.dynamic_input(g.random({17, 2, 1, 1}))}));
  check_on_ov(g);
}

TEST_CASE("a Conv and a ConvTranspose share their weights") {
  GraphBuilder g;
  const ValueId weights = g.constant({3, 3, 1, 1});
  g.output(g.add(Conv{}, {relu(g, g.add(ConvTranspose{}, {g.input({2, 3, 9, 7}), weights})), weights}));
  check_on_ov(g);
}

TEST_CASE("an average of levels that gives a single row or column") {
  for (const Shape& shape : {Shape{2, 2, 2, 6}, {1, 2, 8, 2}}) {
    QdqBuilder g;
    const Pool pool = {.op = Pool::Op::kAverage, .window = {.kernel = {2, 2}, .strides = {2, 2}}};
    const ValueId average = g.add(pool, {g.round_trip(g.input(shape), {0.0081F, 127})});
    g.output(g.add(Flatten{}, {g.round_trip(average, {0.0043F, 120})}));
    check_on_ov(g, kWithinAStep);
  }
}

TEST_CASE("a factor among quantised layers is no dequantisation") {
  QdqBuilder g;
  const ValueId x = g.round_trip(g.input({2, 33, 3}), kUnsigned);
  g.output(g.add(LayerNormalization{.epsilon = 0.5F}, {g.add(Binary{BinaryOp::kMul}, {x, g.scalar(3)})}));
  const Pool pool = {.op = Pool::Op::kAverage, .window = {.kernel = {3}, .pads = {1, 0}}, .count_include_pad = true};
  g.output(g.round_trip(g.add(pool, {g.add(Binary{BinaryOp::kMul}, {x, g.constant({33, 1})})}), {0.0041F, 127}));
  check_on_ov(g, kWithinAStep);
}

}  // namespace
}  // namespace infer::test
