#include "layers/indexing.h"

#include "tests/cpu/layouts.h"

namespace infer::test {
namespace {

ValueId indices(GraphBuilder& b, const Shape& shape, int size, DType dtype = DType::kInt64) {
  return b.input(b.random(shape, dtype, -size, size - 1));
}

TEST_CASE("Gather along every axis, from tables and from either layout") {
  const Shape shape = {3, 5, 6, 7};
  GraphBuilder b;
  for (const DType dtype : {DType::kFloat32, DType::kUint8, DType::kInt64}) {
    for (const ValueId x : {b.input(shape, dtype), pixels_input(b, shape, dtype), b.constant(shape, dtype)}) {
      for (int axis = 0; axis < 4; ++axis) {
        b.output(b.add(Gather{axis}, {x, indices(b, {2, 4}, shape[axis])}));
        b.output(b.add(Gather{axis}, {x, indices(b, {}, shape[axis], DType::kInt32)}));
      }
    }
  }
  b.output(b.add(Gather{1}, {b.input({37, 50}), indices(b, {301}, 50)}));
  check_kernels(b);
}

TEST_CASE("Gather by evenly spaced constants is a view") {
  GraphBuilder b;
  const ValueId x = b.add(Gather{}, {b.input({3, 8, 5}), b.constant(Tensor::of<int64_t>({}, {-2}))});
  b.output(b.add(Gather{}, {x, b.integers({-1, 4, 1})}));
  check_kernels(b);
  CHECK(count_steps(b, "gather") == 0);
}

TEST_CASE("gathers and scatters of elements and of tuples") {
  GraphBuilder b;
  const ValueId x = pixels_input(b, {4, 5, 6, 7});
  for (const int axis : {0, 1, 3}) {
    const ValueId places = indices(b, {3, 5, 4, 6}, 4);
    b.output(b.add(GatherElements{axis}, {x, places}));
    for (const ScatterReduction reduction : {ScatterReduction::kNone, ScatterReduction::kAdd}) {
      b.output(b.add(ScatterElements{axis, reduction}, {x, places, b.input({3, 5, 4, 6})}));
    }
  }
  b.output(b.add(GatherND{}, {x, indices(b, {9, 4}, 4, DType::kInt32)}));
  b.output(b.add(GatherND{1}, {x, indices(b, {4, 3, 2}, 5)}));
  b.output(b.add(ScatterND{}, {x, indices(b, {2, 3, 2}, 4), b.input({2, 3, 6, 7})}));
  b.output(b.add(ScatterND{ScatterReduction::kAdd}, {x, indices(b, {9, 1}, 4), b.input({9, 5, 6, 7})}));
  b.output(b.add(TensorScatter{}, {x, b.input({4, 5, 2, 7})}));
  b.output(b.add(TensorScatter{-2, true}, {x, b.input({4, 5, 4, 7}), indices(b, {4}, 20)}));
  check_kernels(b);
}

TEST_CASE("kernels refuse an index out of range") {
  for (const int64_t index : {int64_t{4}, int64_t{-5}, INT64_MIN}) {
    for (const Layer& layer : std::vector<Layer>{Gather{}, GatherElements{}, GatherND{}, ScatterElements{}}) {
      GraphBuilder b;
      const ValueId places = b.input(Tensor::of<int64_t>({1, 1}, {index}));
      b.output(b.add(layer, {b.input({4, 3}), places, layer.is<ScatterElements>() ? b.input({1, 1}) : kNoValue}));
      CHECK_THROWS_WITH_AS(kernels_used(b), doctest::Contains("out of range for an axis of size 4"), Error);
    }
  }
}

}  // namespace
}  // namespace infer::test
