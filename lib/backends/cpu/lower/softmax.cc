#include "kernels/cpu/softmax.h"

#include <algorithm>
#include <array>

#include "backends/cpu/lower/memory_split.h"
#include "backends/cpu/rules.h"
#include "core/parallel.h"
#include "layers/softmax.h"

namespace infer::cpu {
namespace {

/// Of one element, in simple operations.
constexpr int64_t kCost = 4;

Step softmax_rows(Isa isa, bool log, const View& x, const View& y, AxisSplit split) {
  return [=, kernel = select<SoftmaxRowsKernel>(isa)](const Memory& memory) {
    parallel_for(split.outer, grain_for(kCost * split.length), [&](int64_t begin, int64_t end) {
      const int64_t first = begin * split.length;
      kernel(log, memory.at<float>(x) + first, memory.at<float>(y) + first, end - begin, split.length);
    });
  };
}

Step softmax_columns(Isa isa, bool log, const View& x, const View& y, AxisSplit split) {
  constexpr int64_t kStrip = 64;
  const int64_t strips = ceil_div(split.inner, kStrip);
  return [=, kernel = select<SoftmaxColumnsKernel>(isa)](const Memory& memory) {
    parallel_for(split.outer * strips, grain_for(kCost * split.length * kStrip), [&](int64_t begin, int64_t end) {
      for (int64_t strip = begin; strip < end; ++strip) {
        const int64_t column = strip % strips * kStrip;
        const int64_t first = strip / strips * split.length * split.inner + column;
        kernel(log, memory.at<float>(x) + first, memory.at<float>(y) + first, std::min(kStrip, split.inner - column),
               split.length, split.inner);
      }
    });
  };
}

Kernel lower_softmax(const Lowering& lowering) {
  if (lowering.dtype(0) != DType::kFloat32) return {};
  return [softmax = lowering.layer<Softmax>()](Planner& planner) {
    const Shape& shape = planner.shape(0);
    const int rank = rank_of(shape);
    const Order order = softmax.flatten ? row_major(rank) : planner.input(0).order();
    const AxisSplit split =
        softmax.flatten ? softmax.split(shape) : split_in_memory(shape, order, normalize_axis(softmax.axis, rank));
    const View x = planner.input(0, order);
    const View y = planner.output(0, order);
    const auto make_step = split.inner == 1 ? softmax_rows : softmax_columns;
    planner.step("softmax", make_step(planner.target().isa, softmax.log, x, y, split));
    return true;
  };
}

constexpr auto kRules = std::to_array<KernelRule>({{Softmax::kType, lower_softmax}});

}  // namespace

KernelRules softmax_kernels() { return kRules; }

}  // namespace infer::cpu
