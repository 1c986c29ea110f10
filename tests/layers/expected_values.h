#pragma once

#include <doctest/doctest.h>

#include "tests/support/harness.h"

namespace infer::test {

inline Tensor floats(const Shape& shape, const std::vector<float>& values) { return Tensor::of(shape, values); }
inline Tensor int64s(const Shape& shape, const Shape& values) { return Tensor::of(shape, values); }
inline Tensor ones(const Shape& shape) { return floats(shape, std::vector<float>(element_count(shape), 1)); }

inline void check_result(const Layer& layer, const std::vector<Tensor>& inputs, const Tensor& want) {
  CHECK(difference(evaluate(layer, inputs)[0], want) == "");
}

inline void check_refusal(const Layer& layer, const std::vector<Tensor>& inputs, const char* message) {
  CHECK_THROWS_WITH_AS(evaluate(layer, inputs), doctest::Contains(message), Error);
}

}  // namespace infer::test
