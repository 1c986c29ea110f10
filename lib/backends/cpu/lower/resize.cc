#include "kernels/cpu/resize.h"

#include <algorithm>
#include <array>
#include <limits>

#include "backends/cpu/rules.h"
#include "core/parallel.h"
#include "kernels/cpu/grid_sample.h"
#include "layers/resize.h"
#include "layers/sampling.h"

namespace infer::cpu {
namespace {

/// The table for the positions of `outer` and, within each, those of one more axis.
TapTable extended(const TapTable& outer, const Resize& layer, const Resize::Axis& axis, int64_t stride) {
  // Nearest-neighbour resampling leaves an unchanged axis as it is, with a single tap.
  const Resampling inner = (axis.is_unchanged() ? Resize{} : layer).resampling(axis);
  const int64_t positions = outer.positions();
  TapTable table{.taps = multiply_sizes(outer.taps, inner.taps), .offsets = {}, .weights = {}};
  check_memory(byte_count(DType::kInt64, multiply_sizes(table.taps, positions * axis.output)), "a table of weights");
  for (int64_t tap = 0; tap < table.taps; ++tap) {
    const int64_t first = tap / inner.taps * positions;
    for (int64_t i = first; i < first + positions; ++i) {
      for (size_t j = tap % inner.taps; j < inner.sources.size(); j += inner.taps) {
        table.offsets.push_back(static_cast<int32_t>(outer.offsets[i] + inner.sources[j] * stride));
        table.weights.push_back(static_cast<float>(outer.weights[i] * inner.weights[j]));
      }
    }
  }
  return table;
}

Step resize_step(Planner& planner, Resize::Mode mode, const ResizeGeometry& geometry, const View& x, const View& y) {
  const int64_t row_size = geometry.columns.positions() * geometry.channels;
  const int64_t rows = y.size() / row_size;
  if (mode == Resize::Mode::kNearest) {
    return [=, kernel = select<ResizeNearestKernel>(planner.target().isa)](const Memory& memory) {
      parallel_for(rows, grain_for(row_size), [&](int64_t begin, int64_t end) {
        kernel(geometry, memory.at<void>(x), memory.at<void>(y), begin, end);
      });
    };
  }
  const View scratch =
      planner.scratch(DType::kFloat32, {planner.target().threads, round_up(geometry.x_row_length, 16)});
  return [=, kernel = select<ResizeBlendKernel>(planner.target().isa)](const Memory& memory) {
    parallel_for(rows, grain_for(row_size * geometry.columns.taps), [&](int64_t begin, int64_t end) {
      kernel(geometry, memory.at<float>(x), memory.at<float>(y), begin, end,
             memory.at<float>(scratch) + thread_index() * scratch.shape[1]);
    });
  };
}

bool plan_resize(Planner& planner, const Resize& layer) {
  const std::optional<std::vector<Resize::Axis>> axes = layer.geometry(planner.facts());
  if (!axes || element_count(planner.shape(0)) > std::numeric_limits<int32_t>::max()) return false;
  const auto is_resized = [&](int axis) { return !(*axes)[axis].is_unchanged(); };
  const View given = planner.input(0);
  // An image of one pixel has no layout yet; its enlargement is most likely for a convolution.
  const bool one_pixel = given.rank() > 2 && split_at(given.shape, 1).inner == 1;
  const Order order = one_pixel ? channels_last(given.rank()) : given.order();
  const auto first = std::find_if(order.begin(), order.end(), is_resized);
  if (first == order.end()) {
    planner.alias(0, given);
    return true;
  }
  const auto last = std::find_if(order.rbegin(), order.rend(), is_resized).base() - 1;
  const bool pixel_is_row = order.end() - last == 2;
  const View x = planner.input(0, order);
  const View y = pixel_is_row ? planner.output_rows(0, order) : planner.output(0, order);
  const Shape strides = strides_in(order, x.shape);
  const int64_t channels = strides[*last];
  ResizeGeometry geometry{.columns = extended({}, layer, (*axes)[*last], channels),
                          .channels = channels,
                          .element_size = x.element_size(),
                          .x_image_stride = x.shape[*first] * strides[*first],
                          .x_row_length = x.shape[*last] * channels,
                          .y_pitch = pixel_is_row ? *y.row_pitch(order) : channels};
  for (auto axis = first; axis != last; ++axis)
    geometry.rows = extended(geometry.rows, layer, (*axes)[*axis], strides[*axis]);
  planner.step("resize", resize_step(planner, layer.mode, geometry, x, y));
  return true;
}

Kernel lower_resize(const Lowering& lowering) {
  const auto& layer = lowering.layer<Resize>();
  if (layer.coordinates == Resize::Coordinates::kTfCropAndResize) return {};
  if (layer.mode != Resize::Mode::kNearest && lowering.dtype(0) != DType::kFloat32) return {};
  if (lowering.dtype(0) == DType::kString || bits(lowering.dtype(0)) < 8) return {};
  return [&layer](Planner& planner) { return plan_resize(planner, layer); };
}

Kernel lower_grid_sample(const Lowering& lowering) {
  const GridSample layer = lowering.layer<GridSample>();
  if (lowering.dtype(0) != DType::kFloat32 || lowering.dtype(1) != DType::kFloat32) return {};
  if (layer.mode != GridSample::Mode::kLinear || layer.padding == GridSample::Padding::kReflection) return {};
  return [layer, kernel = select<GridSampleKernel>(lowering.target.isa)](Planner& planner) {
    if (planner.shape(0).size() != 4 || element_count(planner.shape(0)) == 0) return false;
    const Order order = channels_last(4);
    const View x = planner.input_rows(0, order);
    const View grid = planner.input(1, row_major(4));
    const View y = planner.output_rows(0, order);
    const View padding =
        layer.padding == GridSample::Padding::kZeros ? planner.constant(zeros(DType::kFloat32, {x.shape[1]})) : View{};
    const auto axis = [&](int index) {
      return GridSampling::Axis{x.shape[index], x.strides[index],
                                0.5 * (x.shape[index] - (layer.align_corners ? 1 : 0))};
    };
    const GridSampling geometry{.rows = axis(2),
                                .columns = axis(3),
                                .channels = x.shape[1],
                                .x_sample_stride = x.strides[0],
                                .y_pitch = *y.row_pitch(order),
                                .points = y.shape[2] * y.shape[3]};
    planner.step("grid_sample", [=](const Memory& memory) {
      constexpr int64_t kPointCost = 32;
      GridSampling sampling = geometry;
      sampling.padding = memory.at<float>(padding);
      parallel_for(x.shape[0] * sampling.points, grain_for(kPointCost + 2 * sampling.channels),
                   [&](int64_t begin, int64_t end) {
                     kernel(sampling, memory.at<float>(x), memory.at<float>(grid), memory.at<float>(y), begin, end);
                   });
    });
    return true;
  };
}

constexpr auto kRules = std::to_array<KernelRule>({
    {GridSample::kType, lower_grid_sample},
    {Resize::kType, lower_resize},
});

}  // namespace

KernelRules resize_kernels() { return kRules; }

}  // namespace infer::cpu
