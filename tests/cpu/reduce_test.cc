#include "layers/reduce.h"

#include <limits>

#include "layers/indexing.h"
#include "tests/cpu/layouts.h"

namespace infer::test {
namespace {

// Few distinct values, so that there are ties, and NaN in some lines.
Tensor with_ties(GraphBuilder& b, const Shape& shape) {
  Tensor values = cast(b.random(shape, DType::kInt32), DType::kFloat32);
  for (int64_t i = 5; i < values.size(); i += 997) values.values<float>()[i] = std::numeric_limits<float>::quiet_NaN();
  return values;
}

TEST_CASE("reductions over every set of axes in either layout") {
  GraphBuilder b;
  const Tensor values = b.random({2, 83, 3, 5}, DType::kFloat32, 0.9, 1.1);
  for (const ValueId x : {b.input(values), input_in_order(b, values, {0, 2, 3, 1})}) {
    for (int set = 0; set < 16; ++set) {
      std::vector<int64_t> axes;
      for (int axis = 0; axis < 4; ++axis) {
        if ((set >> axis & 1) != 0) axes.push_back(axis);
      }
      for (int op = set % 3; op <= static_cast<int>(ReduceOp::kLogSum); op += 3) {
        b.output(b.add(Reduce{static_cast<ReduceOp>(op), (op + set) % 2 == 0, true}, {x, b.integers(axes)}));
      }
    }
  }
  check_kernels(b);
}

TEST_CASE("sums of many elements stay accurate") {
  GraphBuilder b;
  const ValueId x = b.input(b.random({100003, 3}, DType::kFloat32, 100, 101));
  b.output(b.add(Reduce{ReduceOp::kMean}, {x, b.integers({0})}));
  b.output(b.add(Reduce{ReduceOp::kMean}, {x}));
  check_kernels(b, {2e-6});
}

TEST_CASE("extremes, their positions and running sums, with ties and NaN") {
  GraphBuilder b;
  const Tensor values = with_ties(b, {2, 21, 3, 70});
  for (const ValueId x :
       {b.input(values), input_in_order(b, values, {0, 2, 3, 1}), b.input({2, 21, 3, 7}, DType::kInt64)}) {
    for (const int64_t axis : {1, 2, 3}) {
      for (const bool largest : {false, true}) {
        b.output(b.add(Reduce{largest ? ReduceOp::kMax : ReduceOp::kMin}, {x, b.integers({axis})}));
        b.output(b.add(ArgReduce{largest, axis, largest}, {x}));
        b.output(b.add(Cumulative{CumulativeOp::kSum, largest, axis == 2}, {x, b.integers({axis})}));
      }
    }
  }
  check_kernels(b, {0});
}

TEST_CASE("TopK orders equal values by position") {
  GraphBuilder b;
  const ValueId x = b.input(with_ties(b, {3, 500, 2}));
  for (const int64_t k : {1, 17, 500}) {
    for (const bool largest : {false, true}) {
      for (const ValueId y : b.add(TopK{1, largest}, {x, b.integers({k})}, 2)) b.output(y);
    }
  }
  check_kernels(b, {0});
}

}  // namespace
}  // namespace infer::test
