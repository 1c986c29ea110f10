#include "layers/signal.h"

#include <complex>
#include <numbers>

#include "layers/recurrent.h"
#include "tests/layers/expected_values.h"

namespace infer::test {
namespace {

TEST_CASE("the fast transform of any length equals the defining sum") {
  for (const int64_t length : {1, 2, 13, 16, 49, 60}) {
    const Tensor x = GraphBuilder().random({length, 2});
    const std::span<const float> values = x.values<float>();
    std::vector<float> want;
    for (int64_t k = 0; k < length; ++k) {
      std::complex<double> sum;
      for (int64_t n = 0; n < length; ++n) {
        sum += std::complex<double>(values[2 * n], values[2 * n + 1]) *
               std::polar(1.0, -2 * std::numbers::pi * k * n / length);
      }
      want.insert(want.end(), {static_cast<float>(sum.real()), static_cast<float>(sum.imag())});
    }
    check_result(Dft{}, {x}, floats({length, 2}, want));
  }
}

TEST_CASE("a one-sided spectrum gives its signal back, at odd lengths too") {
  for (const int64_t length : {8, 9}) {
    const Tensor x = GraphBuilder().random({2, length, 3, 1});
    const Tensor axis = int64s({}, {1});
    const Tensor spectrum = evaluate(Dft{.onesided = true}, {x, {}, axis})[0];
    check_result(Dft{.inverse = true, .onesided = true}, {spectrum, int64s({}, {length}), axis}, x);
  }
}

TEST_CASE("signal layers refuse sizes that have no meaning") {
  check_refusal(Dft{}, {ones({4, 1}), {}, int64s({}, {-1})}, "the last axis");
  check_refusal(Stft{}, {ones({1, 4, 1}), int64s({}, {0})}, "frame_step must be at least 1");
  check_refusal(Stft{}, {ones({1, 4, 1}), int64s({}, {1}), ones({5})}, "a frame of 5");
  check_refusal(CosineWindow{}, {int64s({}, {-1})}, "size must be at least 0");
  check_refusal(MelWeightMatrix{},
                {int64s({}, {8}), int64s({}, {16}), int64s({}, {100}), floats({}, {0}), floats({}, {900})},
                "does not suit a sample rate of 100");
}

TEST_CASE("a backward recurrence starts at the end of its own sequence") {
  const GateFunction identity{GateFunction::Kind::kAffine, 1, 0};
  const Recurrent sums{
      .cell = Recurrent::Cell::kRnn, .direction = Recurrent::Direction::kBoth, .functions = {identity, identity}};
  const std::vector<Tensor> y = evaluate(
      sums, {floats({3, 1, 1}, {1, 10, 100}), ones({2, 1, 1}), ones({2, 1, 1}), {}, Tensor::of<int32_t>({1}, {2})}, 2);
  CHECK(to_vector<float>(y[0]) == std::vector<float>{1, 11, 11, 10, 0, 0});
  CHECK(to_vector<float>(y[1]) == std::vector<float>{11, 11});
}

}  // namespace
}  // namespace infer::test
