#include "layers/elementwise.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "api/internals.h"
#include "layers/cast.h"
#include "tests/cpu/layouts.h"

namespace infer::test {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr Tolerance kExact = {0};

Tensor special_floats(Shape shape = {11}) {
  return Tensor::of<float>(std::move(shape), {0, -0.0F, 1, -1, 0.5F, 2.5F, -3.5F, 1e-40F, kInf, -kInf, kNan});
}

// Both signs of every magnitude from 1e-12 to 1e7.
Tensor sweep() {
  std::vector<float> values;
  for (int i = -1200; i < 700; ++i)
    values.insert(values.end(), {std::pow(10.0F, i / 100.0F), -std::pow(10.0F, i / 100.0F)});
  return Tensor::of({std::ssize(values)}, values);
}

TEST_CASE("binary kernels broadcast over long and short rows") {
  const std::vector<std::pair<Shape, Shape>> cases = {{{}, {}},
                                                      {{37}, {1}},
                                                      {{1}, {5, 19}},
                                                      {{700, 3}, {3}},
                                                      {{700, 2}, {700, 1}},
                                                      {{301, 1}, {1, 5}},
                                                      {{2, 1, 3, 17}, {4, 1, 1}},
                                                      {{3, 5, 1, 2}, {1, 5, 9, 1}},
                                                      {{3, 20011}, {20011}},
                                                      {{9001, 5}, {5}},
                                                      {{401, 131}, {401, 1}}};
  GraphBuilder b;
  for (const auto& [x, y] : cases) {
    b.output(b.add(Binary{BinaryOp::kSub}, {b.input(x), b.input(y)}));
    b.output(b.add(Binary{BinaryOp::kLess}, {b.input(y, DType::kInt64), b.input(x, DType::kInt64)}));
  }
  check_kernels(b, kExact);
}

TEST_CASE("binary kernels follow the layout of their largest input") {
  GraphBuilder b;
  const ValueId x = pixels_input(b, {2, 19, 5, 7});
  const ValueId scaled = b.add(Binary{BinaryOp::kMul}, {b.input({2, 19, 1, 1}), x});
  b.output(b.add(Binary{BinaryOp::kAdd, {Activation::Kind::kRelu}}, {scaled, x}));
  check_kernels(b, kExact);
  CHECK(count_steps(b, "copy") == 1);  // Into the row-major output.
}

TEST_CASE("binary kernels read mixed layouts and write into a Concat") {
  GraphBuilder b;
  const ValueId x = pixels_input(b, {2, 19, 5, 7});
  const ValueId backwards =
      b.add(Slice{}, {b.input({38, 5, 7}), b.integers({-1}), b.integers({-99}), b.integers({0}), b.integers({-2})});
  const ValueId sum = b.add(Binary{BinaryOp::kAdd, {Activation::Kind::kSigmoid}}, {x, backwards});
  const ValueId product = b.add(Binary{BinaryOp::kMul}, {x, b.input({2, 19, 5, 7})});
  b.output(b.add(Unary{UnaryOp::kNeg}, {b.add(Concat{1}, {sum, product})}));
  check_kernels(b);
}

TEST_CASE("every binary kernel agrees with the reference at the edges of its type") {
  constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  const Tensor integers = Tensor::of<int64_t>({9}, {0, 1, -1, 2, -7, 5, kLowest, ~kLowest, -(int64_t{1} << 31)});
  GraphBuilder b;
  for (const Tensor& values : {special_floats(), integers, cast(integers, DType::kInt32)}) {
    const ValueId row = b.input(values);
    const ValueId column = b.input(values.reshaped({values.size(), 1}));
    for (int op = 0; op <= static_cast<int>(BinaryOp::kGreaterOrEqual); ++op) {
      if (op == static_cast<int>(BinaryOp::kPRelu) && values.dtype() != DType::kFloat32) continue;
      b.output(b.add(Binary{static_cast<BinaryOp>(op)}, {column, row}));
    }
  }
  for (const BinaryOp op : {BinaryOp::kAnd, BinaryOp::kOr, BinaryOp::kXor, BinaryOp::kEqual}) {
    b.output(b.add(Binary{op}, {b.input({7, 1}, DType::kBool), b.input({21}, DType::kBool)}));
  }
  check_kernels(b, {1e-7});
}

TEST_CASE("unary kernels are accurate at every magnitude") {
  for (int op = 0; op <= static_cast<int>(UnaryOp::kIsInf); ++op) {
    const Unary layer{static_cast<UnaryOp>(op), 0.75F, 1.5F};
    CAPTURE(layer.name());
    GraphBuilder b;
    b.output(b.add(layer, {b.add(Concat{}, {b.input(sweep()), b.input(special_floats())})}));
    CHECK(count_steps(b, "portable") == 0);
    const std::vector<float> want =
        to_vector<float>(evaluate(layer, {evaluate(Concat{}, {sweep(), special_floats()})[0]})[0]);
    for (const std::string& isa : usable_isas()) {
      const Session session(model_of(b.graph), {.threads = 1, .isa = isa});
      const std::vector<float> got = to_vector<float>(session.run(b.inputs)[0].tensor());
      // Near a zero of sin or cos, the error of reducing the argument is an absolute one.
      const double floor = layer.op == UnaryOp::kSin || layer.op == UnaryOp::kCos ? 1e-9 : 1e-35;
      const auto [wrong, right] = std::ranges::mismatch(got, want, [=](float x, float y) {
        return x == y || (std::isnan(x) && std::isnan(y)) ||
               (std::isfinite(y) && std::fabs(x - y) <= 1e-6 * std::fabs(y) + floor);
      });
      if (wrong != got.end()) FAIL_CHECK(isa, ": element ", wrong - got.begin(), " is ", *wrong, ", not ", *right);
    }
  }
}

TEST_CASE("powers by constants") {
  GraphBuilder b;
  const ValueId x = b.input(special_floats());
  const ValueId positive = b.input(b.random({3, 23}, DType::kFloat32, 0.5, 2));
  for (const float exponent : {-1.0F, -0.5F, 0.5F, 2.0F, 3.0F, 4.0F, 1.3F}) {
    b.output(b.add(Binary{BinaryOp::kPow}, {positive, b.scalar(exponent)}));
  }
  b.output(b.add(Binary{BinaryOp::kPow}, {x, b.integers({2})}));
  b.output(b.add(Binary{BinaryOp::kPow}, {x, b.integers({5})}));
  check_kernels(b, {1e-6});
}

TEST_CASE("Where and Clip") {
  GraphBuilder b;
  for (const DType dtype : {DType::kFloat32, DType::kInt64, DType::kUint8}) {
    const ValueId x = b.input({3, 9, 21}, dtype);
    const ValueId low = b.input(Shape{}, dtype);
    const ValueId high = b.input(Shape{}, dtype);
    b.output(b.add(Where{}, {b.input({9, 21}, DType::kBool), x, low}));
    b.output(b.add(Where{}, {b.input({50, 1}, DType::kBool), b.input({3}, dtype), b.input({50, 3}, dtype)}));
    b.output(b.add(Clip{}, {x, low, high}));
    b.output(b.add(Clip{}, {x, high, low}));
    b.output(b.add(Clip{}, {x, low}));
    b.output(b.add(Clip{}, {x, kNoValue, high}));
  }
  check_kernels(b, kExact);
}

TEST_CASE("casts between the common types") {
  using enum DType;
  GraphBuilder b;
  for (const DType from : {kFloat32, kFloat64, kInt8, kUint8, kInt32, kInt64, kBool}) {
    const ValueId x = b.input(b.random({3, 19}, from, -300, 300));
    for (const DType to : {kFloat32, kFloat64, kInt8, kUint8, kInt32, kInt64, kBool}) b.output(b.add(Cast{to}, {x}));
  }
  for (const DType to : {kInt32, kInt64, kBool}) b.output(b.add(Cast{to}, {b.input(special_floats())}));
  check_kernels(b, kExact);
}

TEST_CASE("casts of 16-bit floats are exact for every pattern and every tie") {
  std::vector<uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  for (const DType dtype : {DType::kFloat16, DType::kBfloat16}) {
    const Tensor all = evaluate(BitCast{dtype}, {Tensor::of({std::ssize(patterns)}, patterns)})[0];
    std::vector<float> values = to_vector<float>(all);
    for (size_t i = 1; i < patterns.size(); ++i) values.push_back(values[i - 1] / 2 + values[i] / 2);
    values.insert(values.end(), {65519.9F, 65520, 1e30F, std::numeric_limits<float>::max()});
    GraphBuilder b;
    b.output(b.add(Cast{DType::kFloat32}, {b.input(all)}));
    b.output(b.add(Cast{dtype}, {b.input(Tensor::of({std::ssize(values)}, values))}));
    check_kernels(b, kExact);
  }
}

}  // namespace
}  // namespace infer::test
