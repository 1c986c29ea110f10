#include "kernels/cpu/integer_gemm.h"

#include "core/parallel.h"
#include "kernels/cpu/simd_dot.h"
#include "kernels/cpu/simd_tile.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

// Rows of sums that are finished at once, which spreads the cost of setting that up.
constexpr int64_t kBlockRows = 3 * kMaxTileRows;

template <class Dot, int kRows, int kVectors>
struct IntegerTile {
  static void run(const Tile& tile, int32_t* block) {
    Sums<Ints, kRows, kVectors> sums;
    unroll<kRows * kVectors>([&](int at) INFER_INLINE { sums[at / kVectors][at % kVectors] = splat(0); });
    accumulate<Dot, kRows, kVectors>(tile, sums);
    unroll<kRows * kVectors>([&](int at) INFER_INLINE {
      store(sums[at / kVectors][at % kVectors], block + at / kVectors * kPanelWidth + at % kVectors * kLanes);
    });
  }
};
template <int kRows, int kVectors>
using ByteTile = IntegerTile<ByteDot, kRows, kVectors>;
template <int kRows, int kVectors>
using ShortTile = IntegerTile<ShortDot, kRows, kVectors>;

// The lines of a tile's results arrive while its sums are made.
HWY_INLINE void prefetch_results(const IntegerResults& results, int64_t first_row, int64_t rows, int64_t channel) {
  const int64_t size = results.dtype == DType::kFloat32 || results.dtype == DType::kInt32 ? 4 : 1;
  for (int64_t row = first_row; row < first_row + rows; ++row) {
    for (int64_t at = channel * size; at < (channel + kPanelWidth) * size; at += kCacheLine) {
      __builtin_prefetch(results.y + row * results.pitch * size + at, 1);
      if (results.residual != nullptr) __builtin_prefetch(results.residual + row * results.residual_pitch * size + at);
    }
  }
}

void run_task(const Product& product, const Schedule& schedule, const Schedule::Task& task, Operand operand,
              const std::byte* a, const std::byte* packed, const IntegerResults& results) {
  alignas(kCacheLine) std::array<int32_t, kBlockRows * kPanelWidth> sums;
  SumBlock block{.sums = sums.data(),
                 .pitch = kPanelWidth,
                 .rows = 0,
                 .channels = std::min(kPanelWidth, product.columns - task.first_column),
                 .first_row = task.first_row,
                 .first_channel = task.group * product.columns + task.first_column};
  const int64_t vectors = ceil_div(block.channels, kLanes);
  Tile tile{.taps = product.taps.data(),
            .tap_count = std::ssize(product.taps),
            .depth = product.depth,
            .weights = panel_of(product, task, packed)};
  const RowCursor cursor(product.rows, a + task.group * product.group_stride, task.first_row);
  for_each_tile(tile, cursor, task.rows, vectors, schedule.streams, [&](int64_t first, int64_t rows) INFER_INLINE {
    if (block.rows + rows > kBlockRows) {
      FinishSumsKernel<kIsa>::run(results, block);
      block.first_row += std::exchange(block.rows, 0);
    }
    prefetch_results(results, task.first_row + first, rows, block.first_channel);
    const auto kernel =
        operand == Operand::kBytes ? tile_kernel<ByteTile>(rows, vectors) : tile_kernel<ShortTile>(rows, vectors);
    kernel(tile, sums.data() + block.rows * kPanelWidth);
    block.rows += rows;
  });
  FinishSumsKernel<kIsa>::run(results, block);
}

}  // namespace

template <Isa kTarget>
void IntegerGemmKernel<kTarget>::run(const Product& product, Operand operand, const std::byte* a,
                                     const std::byte* packed, const IntegerResults& results) {
  const Schedule schedule(product, kIsa, team_size());
  parallel_for(schedule.task_count(), schedule.grain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      run_task(product, schedule, schedule.task(index), operand, a, packed, results);
    }
  });
}

template struct IntegerGemmKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
