#include "kernels/cpu/scale_shift.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "backends/cpu/lower/memory_split.h"
#include "backends/cpu/rules.h"
#include "core/parallel.h"
#include "layers/scale_shift.h"

namespace infer::cpu {
namespace {

/// A run of fewer elements would leave much of each vector empty.
constexpr int64_t kShortRun = 16;

struct Coefficients {
  std::vector<float> scale;
  std::vector<float> shift;
};

/// For `count` consecutive elements of a dense tensor.
Coefficients spell_out(const Epilogue& epilogue, AxisSplit split, int64_t count) {
  Coefficients spelled{std::vector<float>(count), std::vector<float>(count)};
  for (int64_t i = 0; i < count; ++i) {
    spelled.scale[i] = epilogue.scale_at(i / split.inner % split.length);
    spelled.shift[i] = epilogue.shift_at(i / split.inner % split.length);
  }
  return spelled;
}

/// The channels are innermost; either tensor may be a part of a Concat.
LineStep scale_rows(Planner& planner, const Epilogue& epilogue, const Order& order, AxisSplit split) {
  const View x = planner.input_rows(0, order);
  const View y = planner.output_rows(0, order);
  const int64_t x_pitch = *x.row_pitch(order);
  const int64_t y_pitch = *y.row_pitch(order);
  const int64_t images = x.rank() == 4 ? x.shape[order[0]] : 1;
  const int64_t height = x.rank() == 4 ? x.shape[order[1]] : 1;
  const int64_t width = split.outer / (images * height);
  const auto run = [=, kernel = select<ScaleColumnsKernel>(planner.target().isa), activation = epilogue.activation,
                    row = spell_out(epilogue, split, split.length)](const Memory&, const Band& band) {
    parallel_for(band.images * band.window.output * width, grain_for(split.length), [&](int64_t begin, int64_t end) {
      kernel(activation, row.scale.data(), row.shift.data(), reinterpret_cast<const float*>(band.x) + begin * x_pitch,
             x_pitch, reinterpret_cast<float*>(band.y) + begin * y_pitch, y_pitch, end - begin, split.length);
    });
  };
  return {{x, 4 * width * x_pitch}, {y, 4 * width * y_pitch}, images, {height, height}, run};
}

/// The channel changes every few elements, so the coefficients are repeated until they fill whole vectors.
Step scale_periods(Planner& planner, const Epilogue& epilogue, const Order& order, AxisSplit split) {
  const View x = planner.input(0, order);
  const View y = planner.output(0, order);
  const int64_t size = y.size();
  const int64_t period = std::min(size, std::lcm(split.length * split.inner, kShortRun));
  const auto kernel = select<ScaleColumnsKernel>(planner.target().isa);
  return [=, activation = epilogue.activation, row = spell_out(epilogue, split, period)](const Memory& memory) {
    const auto scale = [&](int64_t first_row, int64_t rows, int64_t columns) {
      kernel(activation, row.scale.data(), row.shift.data(), memory.at<float>(x) + first_row * period, period,
             memory.at<float>(y) + first_row * period, period, rows, columns);
    };
    parallel_for(size / period, grain_for(period),
                 [&](int64_t begin, int64_t end) { scale(begin, end - begin, period); });
    scale(size / period, 1, size % period);
  };
}

/// Each channel is a long run.
Step scale_planes(Planner& planner, const Epilogue& epilogue, const Order& order, AxisSplit split) {
  const View x = planner.input(0, order);
  const View y = planner.output(0, order);
  const auto kernel = select<ScaleRunKernel>(planner.target().isa);
  return [=, size = y.size()](const Memory& memory) {
    parallel_for(size, grain_for(1), [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin / split.inner; begin < end; begin = ++plane * split.inner) {
        const int64_t channel = plane % split.length;
        kernel(epilogue.activation, epilogue.scale_at(channel), epilogue.shift_at(channel), memory.at<float>(x) + begin,
               memory.at<float>(y) + begin, std::min(end, (plane + 1) * split.inner) - begin);
      }
    });
  };
}

void plan_scale_shift(Planner& planner, const Epilogue& epilogue, int axis) {
  const auto add = [&](auto step) { planner.step("scale_shift", std::move(step)); };
  const Shape& shape = planner.shape(0);
  Order order = planner.input(0).order();
  if (epilogue.scale.size() <= 1 && epilogue.shift.size() <= 1) {
    // Any axis may serve as the channels. Rows only pay where a Concat may be on either side.
    const bool pixels = shape.size() > 2 && order.back() == 1 && shape[1] >= kShortRun;
    if (!pixels) return add(scale_planes(planner, epilogue, order, {1, 1, element_count(shape)}));
    axis = 1;
  }
  const AxisSplit split = split_in_memory(shape, order, axis);
  if (split.inner >= kShortRun) return add(scale_planes(planner, epilogue, order, split));
  if (split.inner > 1 || split.length < kShortRun) return add(scale_periods(planner, epilogue, order, split));
  // Only axes of size 1 can follow the channels here.
  std::erase(order, axis);
  order.push_back(axis);
  add(scale_rows(planner, epilogue, order, split));
}

Kernel scale_shift_kernel(const Epilogue& epilogue, int axis) {
  return [=](Planner& planner) {
    plan_scale_shift(planner, epilogue, axis);
    return true;
  };
}

Kernel lower_scale_shift(const Lowering& lowering) {
  if (lowering.dtype(0) != DType::kFloat32) return {};
  const auto& layer = lowering.layer<ScaleShift>();
  return scale_shift_kernel(layer.epilogue, layer.axis);
}

Kernel lower_batch_normalization(const Lowering& lowering) {
  const Tensor* scale = lowering.constant(BatchNormalization::kScale);
  const Tensor* bias = lowering.constant(BatchNormalization::kBias);
  const Tensor* mean = lowering.constant(BatchNormalization::kMean);
  const Tensor* variance = lowering.constant(BatchNormalization::kVariance);
  if (lowering.dtype(0) != DType::kFloat32 || !scale || !bias || !mean || !variance) return {};
  // Folded while planning, when the shape rule has accepted the parameters.
  return [=, &layer = lowering.layer<BatchNormalization>()](Planner& planner) {
    return scale_shift_kernel(layer.folded(*scale, *bias, *mean, *variance), 1)(planner);
  };
}

constexpr auto kRules = std::to_array<KernelRule>({
    {BatchNormalization::kType, lower_batch_normalization},
    {ScaleShift::kType, lower_scale_shift},
});

}  // namespace

KernelRules scale_shift_kernels() { return kRules; }

}  // namespace infer::cpu
