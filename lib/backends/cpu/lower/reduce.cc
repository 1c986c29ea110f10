#include "layers/reduce.h"

#include <array>
#include <cmath>
#include <limits>

#include "backends/cpu/lower/memory_split.h"
#include "backends/cpu/rules.h"
#include "core/parallel.h"
#include "kernels/cpu/reduce.h"
#include "layers/indexing.h"

namespace infer::cpu {
namespace {

constexpr int64_t kLongestSearch = std::numeric_limits<int32_t>::max();

// The order of what is left of a tensor once the marked axes are gone.
Order without_axes(const Order& order, const std::vector<bool>& gone) {
  Order result;
  for (const int axis : order) {
    if (!gone[axis]) result.push_back(static_cast<int>(std::count(gone.begin(), gone.begin() + axis, false)));
  }
  return result;
}

// One pass for each run of reduced axes that are neighbours in memory, from the outermost, whose columns are longest.
std::vector<AxisSplit> reduction_passes(const Shape& shape, const Order& order, const std::vector<bool>& reduced) {
  std::vector<AxisSplit> passes;
  AxisSplit next = {1, 1, element_count(shape)};
  for (const int axis : order) {
    if (shape[axis] == 1) continue;
    if (!reduced[axis] && next.length > 1) {
      passes.push_back(next);
      next.length = 1;
    }
    (reduced[axis] ? next.length : next.outer) *= shape[axis];
    next.inner /= shape[axis];
  }
  if (next.length > 1) passes.push_back(next);
  if (passes.empty()) passes.push_back({1, 1, next.outer});
  return passes;
}

// What is left to do to the sums, for the operations that are more than a sum.
void finish_sums(ReduceOp op, float* y, int64_t size, int64_t count) {
  if (op != ReduceOp::kMean && op != ReduceOp::kL2 && op != ReduceOp::kLogSum) return;
  parallel_for(size, grain_for(8), [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      y[i] = op == ReduceOp::kMean ? y[i] / static_cast<float>(count)
             : op == ReduceOp::kL2 ? std::sqrt(y[i])
                                   : std::log(y[i]);
    }
  });
}

// The kernel of the first pass, which sees the elements, and that of the others, which see its results.
std::pair<ReduceKernel, ReduceKernel> reduce_kernels_for(ReduceOp op, DType dtype, Isa isa) {
  using enum ReduceOp;
  if (dtype != DType::kFloat32) return {scalar_reduce(op, dtype), scalar_reduce(op, dtype)};
  const ReduceOp first = op == kMean || op == kLogSum ? kSum : op == kL2 ? kSumSquare : op;
  const auto pick = select<VectorReduce>(isa);
  return {pick(first), pick(first == kL1 || first == kSumSquare ? kSum : first)};
}

Kernel lower_reduce(const Lowering& lowering) {
  const auto& layer = lowering.layer<Reduce>();
  const auto kernels = reduce_kernels_for(layer.op, lowering.dtype(0), lowering.target.isa);
  if (kernels.first == nullptr) return {};
  return [=](Planner& planner) {
    const std::optional<std::vector<bool>> reduced = layer.reduced_axes(planner.facts());
    if (!reduced || element_count(planner.shape(0)) == 0) return false;
    const Order order = planner.input(0).order();
    std::vector<View> stages = {planner.input(0, order)};
    const std::vector<AxisSplit> passes = reduction_passes(planner.shape(0), order, *reduced);
    for (size_t i = 0; i + 1 < passes.size(); ++i) {
      stages.push_back(planner.scratch(stages[0].dtype, {passes[i].outer, passes[i].inner}));
    }
    stages.push_back(planner.output(0, layer.keep_dims ? order : without_axes(order, *reduced)));
    const int64_t size = stages.back().size();
    planner.step("reduce", [=, op = layer.op, count = stages[0].size() / size](const Memory& memory) {
      for (size_t i = 0; i < passes.size(); ++i) {
        (i == 0 ? kernels.first : kernels.second)(memory.at<void>(stages[i]), memory.at<void>(stages[i + 1]),
                                                  passes[i]);
      }
      finish_sums(op, memory.at<float>(stages.back()), size, count);
    });
    return true;
  };
}

Kernel lower_arg_reduce(const Lowering& lowering) {
  const auto& layer = lowering.layer<ArgReduce>();
  const ReduceKernel kernel = lowering.dtype(0) == DType::kFloat32
                                  ? select<VectorArgReduce>(lowering.target.isa)(layer.largest)
                                  : scalar_arg_reduce(layer.largest, lowering.dtype(0));
  if (kernel == nullptr || layer.last_index) return {};
  return [=](Planner& planner) {
    const int axis = normalize_axis(layer.axis, planner.facts().rank(0));
    if (planner.shape(0)[axis] > kLongestSearch) return false;
    const Order order = planner.input(0).order();
    std::vector<bool> gone(order.size());
    gone[axis] = !layer.keep_dims;
    const View x = planner.input(0, order);
    const View y = planner.output(0, without_axes(order, gone));
    planner.step("arg_reduce", [=, split = split_in_memory(x.shape, order, axis)](const Memory& memory) {
      kernel(memory.at<void>(x), memory.at<void>(y), split);
    });
    return true;
  };
}

Kernel lower_cumulative(const Lowering& lowering) {
  const auto& layer = lowering.layer<Cumulative>();
  const CumulativeSumKernel kernel = cumulative_sum(lowering.dtype(0));
  if (kernel == nullptr || layer.op != CumulativeOp::kSum) return {};
  return [=](Planner& planner) {
    const int axis = normalize_axis(to_scalar<int64_t>(*planner.facts().contents(1)), planner.facts().rank(0));
    const Order order = planner.input(0).order();
    const View x = planner.input(0, order);
    const View y = planner.output(0, order);
    planner.step("cumulative_sum", [=, split = split_in_memory(x.shape, order, axis)](const Memory& memory) {
      kernel(memory.at<void>(x), memory.at<void>(y), split, layer.exclusive, layer.reverse);
    });
    return true;
  };
}

Kernel lower_top_k(const Lowering& lowering) {
  if (lowering.dtype(0) != DType::kFloat32 || lowering.node.outputs.size() != 2) return {};
  return [layer = lowering.layer<TopK>()](Planner& planner) {
    const int axis = normalize_axis(layer.axis, planner.facts().rank(0));
    if (planner.shape(0)[axis] > kLongestSearch) return false;
    const Order order = planner.input(0).order();
    const View x = planner.input(0, order);
    const View values = planner.output(0, order);
    const View indices = planner.output(1, order);
    const View keys = planner.scratch(DType::kUint64, {planner.target().threads, x.shape[axis]});
    planner.step("top_k", [=, split = split_in_memory(x.shape, order, axis)](const Memory& memory) {
      top_k(memory.at<float>(x), split, values.shape[axis], layer.largest, memory.at<float>(values),
            memory.at<int64_t>(indices), memory.at<uint64_t>(keys));
    });
    return true;
  };
}

constexpr auto kRules = std::to_array<KernelRule>({
    {Reduce::kType, lower_reduce},
    {ArgReduce::kType, lower_arg_reduce},
    {Cumulative::kType, lower_cumulative},
    {TopK::kType, lower_top_k},
});

}  // namespace

KernelRules reduce_kernels() { return kRules; }

}  // namespace infer::cpu
