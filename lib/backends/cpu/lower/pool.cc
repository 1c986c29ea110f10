#include "kernels/cpu/pool.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/lower/image_lines.h"
#include "backends/cpu/rules.h"
#include "core/dtype.h"
#include "core/parallel.h"
#include "core/tap_range.h"
#include "layers/pool.h"

namespace infer::cpu {
namespace {

// Pools the output pixels from `first` on. The pointers are those of the whole tensors.
auto pooler(const Planner& planner, PoolKind kind, const PoolGeometry& geometry, int element_size) {
  int64_t work = ceil_div(geometry.channels * element_size, sizeof(float));
  for (const PoolAxis& axis : geometry.axes) work *= axis.spans[axis.spans.size() / 2].taps;
  return [=, kernel = select<PoolKernel>(planner.target().isa)](const void* x, void* y, int64_t first, int64_t pixels) {
    parallel_for(pixels, grain_for(work / 2),
                 [&](int64_t begin, int64_t end) { kernel(kind, geometry, x, y, first + begin, first + end); });
  };
}

void add_pool_step(Planner& planner, PoolKind kind, const PoolGeometry& geometry, const View& x, const View& y) {
  planner.step("pool",
               [=, pool = pooler(planner, kind, geometry, x.element_size()), pixels = y.size() / geometry.channels](
                   const Memory& memory) { pool(memory.at<void>(x), memory.at<void>(y), 0, pixels); });
}

void plan_windows(Planner& planner, const Pool& pool, PoolKind kind) {
  const std::vector<AxisWindow> windows = pool.axes(planner.shape(0));
  const Order order = channels_last(rank_of(planner.shape(0)));
  const View x = planner.input_rows(0, order);
  const View y = planner.output_rows(0, order);
  PoolGeometry geometry{.channels = x.shape[1], .x_sample_stride = x.strides[0], .y_pitch = *y.row_pitch(order)};
  for (size_t index = 0; index < windows.size(); ++index) {
    const AxisWindow& window = windows[index];
    const int64_t stride = x.strides[2 + index];
    PoolAxis& axis = geometry.axes[geometry.axes.size() - windows.size() + index];
    axis.tap_stride = window.dilation * stride;
    axis.spans.resize(window.output);
    for (int64_t position = 0; position < window.output; ++position) {
      const TapRange taps = taps_inside(window, position);
      axis.spans[position] = {.offset = taps.count > 0 ? window.source(position, taps.first) * stride : 0,
                              .taps = taps.count,
                              .share = 1.0F / std::max<int64_t>(pool.averaged_taps(window, position), 1)};
    }
  }
  Images images{.batch = x.shape[0], .channels = geometry.channels, .pitch = *x.row_pitch(order)};
  std::ranges::copy_backward(windows, images.axes.end());
  const ImageLines lines(images);
  LineStep step = lines.step(x, y, geometry.y_pitch);
  step.run = [pool = pooler(planner, kind, geometry, x.element_size()), x_line = step.x.bytes, y_line = step.y.bytes,
              width = lines.width()](const Memory&, const Band& band) {
    pool(band.x - band.first_input * x_line, band.y - band.first_output * y_line, band.first_output * width,
         band.images * band.window.output * width);
  };
  planner.step("pool", std::move(step));
}

/// Reduces each run of `run` out of a sample's `pixels` to one pixel.
PoolGeometry runs_of_pixels(int64_t channels, int64_t pixels, int64_t pitch, int64_t run, float share) {
  PoolGeometry geometry{.channels = channels, .x_sample_stride = pixels * pitch, .y_pitch = channels};
  PoolAxis& axis = geometry.axes.back();
  axis = {.spans = {}, .tap_stride = pitch};
  for (int64_t first = 0; first < pixels; first += run) {
    axis.spans.push_back({first * pitch, std::min(run, pixels - first), share});
  }
  return geometry;
}

/// A large image takes two stages, which threads can share, and which keep the sums short and accurate.
void plan_global_channels_last(Planner& planner, PoolKind kind) {
  constexpr int64_t kShortestRun = 64;
  const auto [batch, channels, all_pixels] = split_at(planner.shape(0), 1);
  const Order order = channels_last(rank_of(planner.shape(0)));
  View x = planner.input_rows(0, order);
  int64_t pixels = all_pixels;
  int64_t pitch = *x.row_pitch(order);
  if (pixels > 2 * kShortestRun) {
    const int64_t run = std::max(kShortestRun, static_cast<int64_t>(std::sqrt(pixels)));
    const View partial = planner.scratch(x.dtype, {batch, ceil_div(pixels, run), channels});
    add_pool_step(planner, kind, runs_of_pixels(channels, pixels, pitch, run, 1), x, partial);
    x = partial;
    pixels = partial.shape[1];
    pitch = channels;
  }
  add_pool_step(planner, kind, runs_of_pixels(channels, pixels, pitch, pixels, 1.0F / all_pixels), x,
                planner.output(0, order));
}

void plan_global_planes(Planner& planner, PoolKind kind, const View& x) {
  const auto kernel = select<PoolPlanesKernel>(planner.target().isa);
  const View y = planner.output(0, row_major(x.rank()));
  planner.step("pool_planes", [=, count = y.size(), plane = x.size() / y.size()](const Memory& memory) {
    parallel_for(count, grain_for(plane / 2), [&](int64_t begin, int64_t end) {
      kernel(kind, memory.at<float>(x) + begin * plane, memory.at<float>(y) + begin, end - begin, plane);
    });
  });
}

Kernel lower_pool(const Lowering& lowering) {
  const Pool& pool = lowering.layer<Pool>();
  const DType dtype = lowering.dtype(0);
  if (pool.op == Pool::Op::kLp || lowering.node.outputs.size() > 1) return {};
  if (dtype != DType::kFloat32 && !is_8_bit_integer(dtype)) return {};
  PoolKind kind = pool.op == Pool::Op::kAverage ? PoolKind::kAverage : PoolKind::kMax;
  if (is_8_bit_integer(dtype)) kind = dtype == DType::kInt8 ? PoolKind::kMaxInt8 : PoolKind::kMaxUint8;
  return [=](Planner& planner) {
    const View x = planner.input(0);
    if (x.size() == 0 || (!pool.global && x.rank() > 5)) return false;
    if (!pool.global) {
      plan_windows(planner, pool, kind);
    } else if (dtype == DType::kFloat32 && x.is_dense(row_major(x.rank())) && split_at(x.shape, 1).inner > 1) {
      plan_global_planes(planner, kind, x);
    } else {
      plan_global_channels_last(planner, kind);
    }
    return true;
  };
}

constexpr auto kRules = std::to_array<KernelRule>({{Pool::kType, lower_pool}});

}  // namespace

KernelRules pool_kernels() { return kRules; }

}  // namespace infer::cpu
