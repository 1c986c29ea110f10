#include "kernels/cpu/gemm.h"

#include "core/parallel.h"
#include "kernels/cpu/processor.h"
#include "kernels/cpu/simd_dot.h"
#include "kernels/cpu/simd_math.h"
#include "kernels/cpu/simd_tile.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

// One pass of a tile over a part of the depth. Later passes add to what earlier ones stored, as their residual.
struct Pass {
  FloatResults results;
  Clamp clamp;
  int64_t columns;
  Operand operand = Operand::kFloats;
};

template <class Dot, int kRows, int kVectors>
struct RealTile {
  static void run(const Tile& tile, const Pass& pass, int64_t first_row) {
    const int64_t pitch = pass.results.pitch;
    const int64_t residual_pitch = pass.results.residual_pitch;
    float* y = pass.results.y + first_row * pitch;
    const float* residual = pass.results.residual;
    const int64_t last_count = pass.columns - (kVectors - 1) * kLanes;
    const auto count = [=](int column) INFER_INLINE { return column == kVectors - 1 ? last_count : kLanes; };
    const auto for_each_sum = [](const auto& body) INFER_INLINE {
      unroll<kRows>([&](auto row)
                        INFER_INLINE { unroll<kVectors>([&](auto column) INFER_INLINE { body(row, column); }); });
    };

    // The results' lines arrive while the sums are made.
    for_each_sum([&](int row, int column) INFER_INLINE {
      if (column * kLanes * 4 % kCacheLine == 0) prefetch_for_store(y + row * pitch + column * kLanes);
    });
    if (residual != nullptr) {
      residual += first_row * residual_pitch;
      for_each_sum([&](int row, int column) INFER_INLINE {
        if (column * kLanes * 4 % kCacheLine == 0)
          __builtin_prefetch(residual + row * residual_pitch + column * kLanes);
      });
    }

    Sums<Floats, kRows, kVectors> sums;
    unroll<kVectors>([&](auto column) INFER_INLINE {
      const float* bias = pass.results.bias;
      const Floats start = bias != nullptr ? load(bias + column * kLanes, count(column)) : splat(0.0F);
      unroll<kRows>([&](auto row) INFER_INLINE { sums[row][column] = start; });
    });
    accumulate<Dot, kRows, kVectors>(tile, sums);

    if (residual != nullptr) {
      for_each_sum([&](int row, int column) INFER_INLINE {
        sums[row][column] += load(residual + row * residual_pitch + column * kLanes, count(column));
      });
    }
    if (pass.clamp.applies) {
      const float low = pass.clamp.low;
      const float high = pass.clamp.high;
      for_each_sum([&](int row, int column) INFER_INLINE { sums[row][column] = clip(sums[row][column], low, high); });
    }
    for_each_sum([&](int row, int column)
                     INFER_INLINE { store(sums[row][column], y + row * pitch + column * kLanes, count(column)); });
  }
};
template <int kRows, int kVectors>
using FloatTile = RealTile<FloatDot, kRows, kVectors>;
template <int kRows, int kVectors>
using BfloatTile = RealTile<BfloatDot, kRows, kVectors>;

void run_pass(Tile& tile, const RowCursor& cursor, int64_t rows, const Pass& pass, bool prefetch) {
  const int64_t vectors = ceil_div(pass.columns, kLanes);
  for_each_tile(tile, cursor, rows, vectors, prefetch, [&](int64_t first, int64_t height) INFER_INLINE {
    const auto kernel = pass.operand == Operand::kFloats ? tile_kernel<FloatTile>(height, vectors)
                                                         : tile_kernel<BfloatTile>(height, vectors);
    kernel(tile, pass, first);
    if (pass.clamp.leaves_activation) ActivateRowsKernel<kIsa>::run(pass.results.from(first, 0), height, pass.columns);
  });
}

void run_task(const Product& product, const Schedule& schedule, const Schedule::Task& task, const std::byte* a,
              const std::byte* packed, const FloatResults& all_results) {
  const FloatResults results = all_results.from(task.first_row, task.group * product.columns + task.first_column);
  const int64_t columns = std::min(kPanelWidth, product.columns - task.first_column);
  const int64_t step_bytes = 4 * round_up(columns, kLanes);

  // A deep panel is taken in passes, each of which stays in cache together with the prefetched next one.
  const int64_t limit = task.rows > kMaxTileRows ? l2_cache_bytes() / 5 / step_bytes : product.total_depth();
  const int64_t tap_count = std::ssize(product.taps);
  const bool single_pass = product.total_depth() <= limit;
  const int64_t taps_per_pass = single_pass ? tap_count : std::max<int64_t>(limit / product.depth, 1);
  const int64_t depth_per_pass = single_pass ? product.depth : ceil_div(product.depth, ceil_div(product.depth, limit));

  Tile tile{.weights = panel_of(product, task, packed)};
  FloatResults partial = results;
  for (int64_t tap = 0; tap < tap_count; tap += taps_per_pass) {
    int64_t word = 0;
    do {
      tile.taps = product.taps.data() + tap;
      tile.tap_count = std::min(taps_per_pass, tap_count - tap);
      tile.depth = std::min(depth_per_pass, product.depth - word);
      const RowCursor cursor(product.rows, a + task.group * product.group_stride + 4 * word, task.first_row);
      word += tile.depth;
      const bool last = tap + tile.tap_count == tap_count && word == product.depth;
      partial.activation = last ? results.activation : Activation();
      run_pass(tile, cursor, task.rows, {partial, Clamp(partial.activation), columns, product.operand},
               schedule.streams);
      partial = {.y = results.y, .pitch = results.pitch, .residual = results.y, .residual_pitch = results.pitch};
      tile.weights += tile.tap_count * tile.depth * step_bytes;
    } while (word < product.depth);
  }
}

}  // namespace

template <Isa kTarget>
void GemmKernel<kTarget>::run(const Product& product, const void* a, const std::byte* packed,
                              const FloatResults& results) {
  const Schedule schedule(product, kIsa, kPanelWidth, team_size());
  parallel_for(schedule.task_count(), schedule.grain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      run_task(product, schedule, schedule.task(index), static_cast<const std::byte*>(a), packed, results);
    }
  });
}

template <Isa kTarget>
void GemmPanelKernel<kTarget>::run(const PanelProduct& product, const FloatResults& results) {
  Tile tile = tile_of(product);
  const RowMap rows = RowMap::matrix(product.rows, 4 * product.pitch);
  run_pass(tile, RowCursor(rows, static_cast<const std::byte*>(product.a), 0), product.rows,
           {results, Clamp(results.activation), product.columns}, product.prefetch);
}

template struct GemmKernel<kIsa>;
template struct GemmPanelKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
