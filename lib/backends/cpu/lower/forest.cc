// Walking a tree is a chain of dependent loads whose turns no processor can predict. So several trees are walked in
// step and without jumps, and those few trees serve a block of rows while they are in cache.
#include "layers/forest.h"

#include <array>

#include "backends/cpu/rules.h"
#include "core/parallel.h"
#include "layers/standardize.h"

namespace infer::cpu {
namespace {

constexpr int64_t kRowBlock = 128;

/// A block of rows, and the sums of their votes.
struct Rows {
  const float* features;
  int64_t pitch;
  int64_t count;
  double* sums;
};

/// Takes `kTrees` trees at a time, and leaves the rest to narrower walks.
template <size_t kTrees>
void add_votes(const Forest& forest, std::span<const int32_t> roots, const Rows& rows) {
  for (; roots.size() >= kTrees; roots = roots.subspan(kTrees)) {
    for (int64_t row = 0; row < rows.count; ++row) {
      const float* features = rows.features + row * rows.pitch;
      std::array<int32_t, kTrees> places;
      std::copy_n(roots.begin(), kTrees, places.begin());
      int32_t lowest = 0;
      do {
        lowest = INT32_MAX;
#pragma GCC unroll 8
        for (int32_t& place : places) {
          place = forest.next(place, features);
          lowest = std::min(lowest, place);
        }
      } while (!forest.is_leaf(lowest));
      double* sums = rows.sums + row * forest.target_count();
      for (const int32_t leaf : places) {
        for (const Forest::Vote& vote : forest.votes(leaf)) sums[vote.target] += vote.weight;
      }
    }
  }
  if constexpr (kTrees > 1) add_votes<kTrees / 2>(forest, roots, rows);
}

Kernel lower_tree_ensemble(const Lowering& lowering) {
  const auto& layer = lowering.layer<TreeEnsemble>();
  const bool sums_up = layer.aggregation == Aggregation::kSum || layer.aggregation == Aggregation::kAverage;
  if (lowering.dtype(0) != DType::kFloat32 || !sums_up) return {};
  return [forest = layer.forest, divisor = layer.divisor()](Planner& planner) {
    const View x = planner.input(0, row_major(2));
    const View y = planner.output(0, row_major(2));
    const View sums = planner.scratch(DType::kFloat64, y.shape);
    const int64_t targets = forest->target_count();
    const int64_t grain = grain_for(std::ssize(forest->roots()) * 32);
    planner.step("forest", [=](const Memory& memory) {
      parallel_for(x.shape[0], grain, [&](int64_t begin, int64_t end) {
        for (int64_t first = begin; first < end; first += kRowBlock) {
          const Rows rows = {memory.at<float>(x) + first * x.shape[1], x.shape[1], std::min(kRowBlock, end - first),
                             memory.at<double>(sums) + first * targets};
          std::fill_n(rows.sums, rows.count * targets, 0.0);
          add_votes<8>(*forest, forest->roots(), rows);
          std::transform(rows.sums, rows.sums + rows.count * targets, memory.at<float>(y) + first * targets,
                         [&](double sum) { return static_cast<float>(sum / divisor); });
        }
      });
    });
    return true;
  };
}

Kernel lower_standardize(const Lowering& lowering) {
  for (size_t index = 0; index < 3; ++index) {
    if (lowering.dtype(index) != DType::kFloat32) return {};
  }
  return [](Planner& planner) {
    const Order order = row_major(rank_of(planner.shape(0)));
    const View x = planner.input(0, order);
    const View offset = planner.input(1, row_major(1));
    const View scale = planner.input(2, row_major(1));
    const View y = planner.output(0, order);
    planner.step("standardize", [=, width = offset.size(), size = y.size()](const Memory& memory) {
      const auto* values = memory.at<float>(x);
      const auto* offsets = memory.at<float>(offset);
      const auto* scales = memory.at<float>(scale);
      auto* results = memory.at<float>(y);
      parallel_for(size / width, grain_for(width), [&](int64_t begin, int64_t end) {
        for (int64_t first = begin * width; first < end * width; first += width) {
          for (int64_t column = 0; column < width; ++column) {
            results[first + column] = (values[first + column] - offsets[column]) * scales[column];
          }
        }
      });
    });
    return true;
  };
}

constexpr auto kRules =
    std::to_array<KernelRule>({{Standardize::kType, lower_standardize}, {TreeEnsemble::kType, lower_tree_ensemble}});

}  // namespace

KernelRules forest_kernels() { return kRules; }

}  // namespace infer::cpu
