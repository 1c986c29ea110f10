#include <doctest/doctest.h>

#include "api/internals.h"
#include "backends/openvino/backend.h"
#include "graph/infer_facts.h"
#include "layers/activate.h"
#include "layers/attention.h"
#include "layers/conv.h"
#include "layers/elementwise.h"
#include "layers/gemm.h"
#include "layers/interpreter.h"
#include "layers/movement.h"
#include "layers/normalization.h"
#include "layers/pool.h"
#include "layers/softmax.h"
#include "tests/support/quantized.h"
#include "tests/support/random_graph.h"
#include "tests/support/roundings.h"

// OpenVINO rewrites a model again, so layers that are right alone may be wrong together.
namespace infer::test {
namespace {

constexpr Tolerance kWithinAStep = {.relative = 0.02, .steps = 1};
const SessionOptions kOv = {.backend = "ov", .threads = 1};

void check_on_ov(const GraphBuilder& built, Tolerance allowed = {}) { check_against_reference(built, kOv, allowed); }

/// The first shapes get a static model, so a larger batch goes ahead. Does nothing if the graph cannot take one.
void check_with_open_sizes(GraphBuilder built, Tolerance allowed) {
  const int64_t batch = built.inputs.front().tensor().shape().front();
  std::vector<Value> larger = built.inputs;
  for (size_t index = 0; index < larger.size(); ++index) {
    Shape shape = larger[index].tensor().shape();
    if (shape.empty() || shape.front() != batch) continue;
    ++shape.front();
    larger[index] = built.random(shape);
    built.graph.values[built.graph.inputs[index]].fact.shape->front() = kUnknown;
  }
  try {
    infer_facts(built.graph);
    interpret(built.graph, larger);
  } catch (const Error&) {
    return;
  }
  const Session session(model_of(built.graph), kOv);
  std::vector<Value> got;
  session.run(larger, got);
  session.run(built.inputs, got);
  const std::vector<Value> want = interpret(built.graph, built.inputs);
  for (size_t index = 0; index < want.size(); ++index) {
    CHECK(difference(got.at(index).tensor(), want[index].tensor(), allowed) == "");
  }
}

ValueId relu(GraphBuilder& g, ValueId x) { return g.add(Activate{{Activation::Kind::kRelu}}, {x}); }

/// `queries` are [2, 4, rows, 5].
ValueId attend(GraphBuilder& g, ValueId queries) {
  return g.add(ScaledDotProduct{}, {queries, g.input({2, 4, 5, 8}), g.input({2, 4, 8, 5})});
}

TEST_CASE("random graphs agree with the reference") {
  for_random_graphs(350, [](const GraphBuilder& built, Tolerance allowed) { check_on_ov(built, allowed); });
}

TEST_CASE("random graphs with open sizes agree with the reference") {
  for_random_graphs(100, [](const GraphBuilder& built, Tolerance allowed) { check_with_open_sizes(built, allowed); });
}

// With VNNI, OpenVINO merges more convolutions with the sum after them, and leaves out the rounding between on purpose.
TEST_CASE("random graphs round as the reference does" *
          doctest::skip(!openvino::target_for({.device = "CPU"}).saturates)) {
  for_random_graphs(130, [](const GraphBuilder& built, Tolerance) { check_roundings(built, kOv); });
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

TEST_CASE("attention in which a mask widens a single key") {
  GraphBuilder g;
  const ValueId key = g.input({2, 19, 1});
  g.graph.values[key].fact.shape->back() = kUnknown;
  g.output(g.add(ScaledDotProduct{}, {g.input({2, 7, 19}), key, g.input({70, 5}), g.input({7, 70})}));
  check_on_ov(g);
  check_with_open_sizes(g, {});
}

TEST_CASE("a sum of two projected attentions") {
  for (const Shape& leading : {Shape{2}, {2, 1}, {2, 4}}) {
    CAPTURE(leading.size());
    GraphBuilder g;
    const auto matrices = [&](int64_t rows, int64_t columns) {
      Shape shape = leading;
      shape.insert(shape.end(), {rows, columns});
      return g.input(shape);
    };
    const auto branch = [&] {
      const ValueId y = g.add(ScaledDotProduct{}, {matrices(3, 5), matrices(5, 8), matrices(8, 6), matrices(3, 8)});
      return g.add(MatMul{}, {y, g.constant({6, 7})});
    };
    g.output(g.add(Binary{BinaryOp::kAdd}, {branch(), branch()}));
    check_on_ov(g);
    check_with_open_sizes(g, {});
  }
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

TEST_CASE("a factor that gives a convolution's input an axis") {
  GraphBuilder g;
  const ValueId x = g.add(Binary{BinaryOp::kDiv}, {g.input({3, 5}), g.constant({1, 1, 1})});
  g.output(g.add(Conv{}, {x, g.constant({17, 3, 4})}));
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

TEST_CASE("a bound between two levels is not rounded") {
  QdqBuilder g;
  const ValueId x = g.round_trip(g.input({3, 64}), {0.0107F, 93});
  g.output(g.round_trip(g.add(Clip{}, {x, g.scalar(-0.41F), g.scalar(0.69F)}), {0.0054F, 100}));
  check_roundings(g, kOv);
}

TEST_CASE("a rounding to nearly the same levels is kept") {
  QdqBuilder g;
  const ValueId x = g.round_trip(g.input({3, 64}), {0.005035F, 64});
  g.output(g.round_trip(g.add(Binary{BinaryOp::kAdd}, {x, g.scalar(0.2341F)}), {0.00505F, 18}));
  check_roundings(g, kOv);
}

TEST_CASE("an average of levels that counts its padding is rounded once") {
  QdqBuilder g;
  const Pool pool = {
      .op = Pool::Op::kAverage, .window = {.kernel = {1, 4}, .pads = {0, 2, 0, 1}}, .count_include_pad = true};
  g.output(g.round_trip(g.add(pool, {g.round_trip(g.input({2, 6, 3, 4}), {0.0078F, 126})}), {0.0059F, 153}));
  check_roundings(g, kOv);
}

TEST_CASE("an average of a few levels") {
  QdqBuilder g;
  const Pool pool = {.op = Pool::Op::kAverage, .window = {.kernel = {2, 2}, .strides = {2, 1}}};
  const ValueId x = g.round_trip(g.add(pool, {g.round_trip(g.input({1, 2, 4, 3}), {0.0105F, 93})}), {0.0069F, 141});
  g.output(g.round_trip(relu(g, x), {0.004F, 0}));
  check_roundings(g, kOv);
}

TEST_CASE("a factor after the activation of a tiny product") {
  GraphBuilder g;
  const ValueId y = g.add(MatMul{}, {g.input({3, 2, 2}), g.input({3, 2, 2})});
  g.output(g.add(Binary{BinaryOp::kMul}, {g.add(Activate{{Activation::Kind::kTanh}}, {y}), g.constant({2})}));
  check_on_ov(g);
  check_with_open_sizes(g, {});
}

TEST_CASE("a strided 1x1 convolution of a product of levels") {
  QdqBuilder g;
  // Weights that are small enough for an integer kernel on any processor.
  const ValueId weights =
      g.add(DequantizeLinear{{1}}, {g.constant(g.random({11, 16}, DType::kInt8, -60, 60)), g.scales({16})});
  const ValueId x = g.add(MatMul{}, {g.round_trip(g.input({2, 5, 2, 11}), kUnsigned), weights});
  g.output(g.add(Conv{{.strides = {2, 2}}}, {x, g.constant({4, 5, 1, 1})}));
  check_on_ov(g, {.relative = 0.02});
}

TEST_CASE("a convolution of levels in which each channel gives several") {
  QdqBuilder g;
  const ValueId x = g.round_trip(g.input({3, 2, 4}), kUnsigned);
  const ValueId y = g.add(Conv{{.pads = {1, 1}}, 2}, {x, g.weights({8, 1, 3}, 0)});
  g.output(g.add(Conv{}, {g.round_trip(y, kUnsigned), g.weights({4, 8, 1}, 0)}));
  check_on_ov(g, {.relative = 0.02});
  check_with_open_sizes(g, {.relative = 0.02});
}

TEST_CASE("a convolution of levels whose groups have odd numbers of channels") {
  QdqBuilder g;
  const ValueId x = g.round_trip(g.input({2, 6, 8, 9}), kUnsigned);
  g.output(g.add(Conv{{.pads = {1, 1, 1, 1}}, 2}, {x, g.weights({66, 3, 3, 3}, 0, 0)}));
  check_on_ov(g, {.relative = 0.02});
}

TEST_CASE("a convolution of levels without a bias has two readers") {
  QdqBuilder g;
  const ValueId y = g.add(Conv{}, {g.round_trip(g.input({2, 4, 5, 5}), kUnsigned), g.weights({8, 4, 3, 3}, 0, 0)});
  g.output(g.add(Binary{BinaryOp::kMul}, {y, y}));
  check_with_open_sizes(g, {.relative = 0.02});
}

TEST_CASE("a factor across the rows of a product of levels without a bias") {
  QdqBuilder g;
  const ValueId y = g.add(MatMul{}, {g.round_trip(g.input({2, 3, 3, 17}), {0.008F, 128}), g.weights({17, 33}, 1, 0)});
  g.output(g.add(Binary{BinaryOp::kMul}, {y, g.constant({1, 3, 1, 1})}));
  check_with_open_sizes(g, {.relative = 0.02});
}

TEST_CASE("a strided 1x1 convolution of padded levels before a Transpose") {
  QdqBuilder g;
  const ValueId x =
      g.add(Pad{}, {g.round_trip(g.input({2, 5, 4, 3}), kUnsigned), g.integers({0, 0, 2, 2, 0, 0, 2, 1})});
  g.output(x);
  g.output(g.add(Transpose{{0, 2, 3, 1}}, {g.add(Conv{{.strides = {2, 2}}}, {x, g.weights({8, 5, 1, 1}, 0, 0)})}));
  check_on_ov(g, {.relative = 0.02});
}

TEST_CASE("a convolution's result broadcasts what it is subtracted from") {
  GraphBuilder g;
  const ValueId y = g.add(Conv{}, {g.input({2, 17, 16}), g.constant({17, 17, 4}), g.constant({17})});
  g.output(relu(g, g.add(Binary{BinaryOp::kSub}, {g.input({1, 17, 13}), y})));
  check_with_open_sizes(g, {});
}

TEST_CASE("a sum after a convolution of one channel along one axis") {
  GraphBuilder g;
  g.output(
      g.add(Binary{BinaryOp::kAdd}, {g.add(Conv{}, {g.input({2, 1, 9}), g.constant({3, 1, 3})}), g.input({2, 3, 7})}));
  check_with_open_sizes(g, {});
}

TEST_CASE("a convolution of levels between a product and a sum") {
  QdqBuilder g;
  const ValueId x = g.round_trip(g.add(MatMul{}, {g.input({2, 8, 3, 11}), g.constant({11, 8})}), {0.04F, 140});
  const ValueId y = g.add(Conv{{.pads = {1, 1, 1, 1}}, 8}, {x, g.weights({8, 1, 3, 3}, 0, 0)});
  g.output(g.round_trip(g.add(Binary{BinaryOp::kAdd}, {y, x}), {0.05F, 93}));
  check_with_open_sizes(g, kWithinAStep);
}

TEST_CASE("a shift that gives a product another axis") {
  GraphBuilder g;
  const ValueId y = g.add(MatMul{}, {g.input({2, 4}), g.constant({4, 17})});
  g.output(g.add(Binary{BinaryOp::kAdd}, {y, g.constant({1, 1, 17})}));
  check_with_open_sizes(g, {});
}

TEST_CASE("a shift across the rows of a product whose sizes are open") {
  GraphBuilder g;
  const ValueId x = g.input({2, 8, 2, 11});
  g.graph.values[x].fact.shape->at(1) = kUnknown;
  g.output(g.add(Binary{BinaryOp::kAdd}, {g.constant({8, 1, 1}), g.add(MatMul{}, {x, g.constant({11, 8})})}));
  check_with_open_sizes(g, {});
}

TEST_CASE("a chain of products of a few rows of levels") {
  QdqBuilder g;
  const ValueId y = g.add(MatMul{}, {g.round_trip(g.input({2, 16}), kUnsigned), g.weights({16, 8}, 1, 0)});
  const ValueId shares = g.add(Softmax{}, {g.round_trip(y, {0.004F, 151})});
  g.output(g.add(MatMul{}, {g.round_trip(shares, {0.004F, 0}), g.weights({8, 8}, 1, 0)}));
  check_on_ov(g, {.relative = 0.02});
  check_with_open_sizes(g, {.relative = 0.02});
}

TEST_CASE("a shift before a rounding leaves its input as it is") {
  QdqBuilder g;
  const ValueId y = g.add(MatMul{}, {g.input({2, 16}), g.constant({16, 16})});
  g.output(y);
  g.output(g.round_trip(g.add(Binary{BinaryOp::kAdd}, {y, g.constant({16})}), kUnsigned));
  check_with_open_sizes(g, kWithinAStep);
}

TEST_CASE("a factor for each channel before a rounding") {
  QdqBuilder g;
  g.output(
      g.round_trip(g.add(Binary{BinaryOp::kMul}, {g.input({2, 32, 10, 7}), g.constant({1, 32, 1, 1})}), kUnsigned));
  check_with_open_sizes(g, kWithinAStep);
}

TEST_CASE("a chain of products of a few rows with a residual") {
  GraphBuilder g;
  const ValueId x = g.add(Binary{BinaryOp::kAdd}, {g.input({2, 4}), g.input({2, 4})});
  const auto product = [&](ValueId rows) { return g.add(MatMul{}, {rows, g.constant({4, 4})}); };
  const ValueId hidden = g.add(Binary{BinaryOp::kAdd}, {product(product(x)), g.constant({4})});
  g.output(g.add(Binary{BinaryOp::kSub}, {x, product(hidden)}));
  check_on_ov(g);
}

TEST_CASE("factors are not moved through a Pad or a MaxPool") {
  QdqBuilder g;
  const ValueId x = g.add(Binary{BinaryOp::kMul}, {g.input({2, 4, 11, 10}), g.constant({1, 4, 1, 1})});
  g.output(g.round_trip(g.add(Pad{}, {x, g.integers({0, 0, 2, 0, 0, 0, 0, 1})}), {0.005F, 154}));
  const ValueId y = g.add(MatMul{}, {g.round_trip(g.input({2, 4, 4}), kUnsigned), g.weights({4, 8}, 1, 0)});
  g.output(g.add(Pool{.op = Pool::Op::kMax, .window = {.kernel = {2}}}, {y}));
  check_with_open_sizes(g, kWithinAStep);
}

TEST_CASE("a shift for each channel before a rounding") {
  QdqBuilder g;
  const ValueId x = g.add(Conv{}, {g.input({2, 3, 5, 4}), g.constant({6, 3, 1, 1})});
  g.output(x);
  g.output(g.round_trip(g.add(Binary{BinaryOp::kAdd}, {x, g.constant({6, 1, 1})}), {0.02F, 127}));
  // This keeps OpenVINO from generating its kernels, as open sizes would.
  g.output(attend(g, g.input({2, 4, 4, 5})));
  check_on_ov(g, kWithinAStep);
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
