#include "kernels/cpu/normalization.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/rules.h"
#include "core/parallel.h"
#include "kernels/cpu/scale_shift.h"
#include "layers/normalization.h"

namespace infer::cpu {
namespace {

bool is_all_float32(const Lowering& lowering) {
  const auto is_float32 = [&](ValueId id) {
    return id == kNoValue || lowering.graph.fact(id).type.dtype == DType::kFloat32;
  };
  return std::ranges::all_of(lowering.node.inputs, is_float32) &&
         std::ranges::all_of(lowering.node.outputs, is_float32);
}

/// Whether a scale or a bias is the same for every row of `row_rank` axes.
bool is_shared_by_rows(const Inference& facts, size_t input, int row_rank) {
  return !facts.has_input(input) ||
         element_count(facts.shape(input), 0, std::max(facts.rank(input) - row_rank, 0)) == 1;
}

/// A scale or a bias with one number for each element of a row.
View row_operand(Planner& planner, size_t input, int axis) {
  if (!planner.facts().has_input(input)) return {};
  Shape row = planner.shape(0);
  std::fill(row.begin(), row.begin() + axis, 1);
  View operand = planner.input(input, row_major(planner.facts().rank(input)));
  if (operand.size() == element_count(row)) return operand;
  View stretched = planner.scratch(DType::kFloat32, row);
  planner.copy(operand.broadcast_to(row), stretched);
  return stretched;
}

template <class Normalization>
Kernel lower_row_normalization(const Lowering& lowering) {
  constexpr bool kCentered = std::is_same_v<Normalization, LayerNormalization>;
  if (!is_all_float32(lowering)) return {};
  const auto kernel = select<NormalizeRowsKernel>(lowering.target.isa);
  return [=, layer = lowering.layer<Normalization>()](Planner& planner) {
    const Inference& facts = planner.facts();
    const int rank = facts.rank(0);
    const int axis = normalize_axis(layer.axis, rank);
    const int64_t rows = element_count(facts.shape(0), 0, axis);
    const int64_t length = element_count(facts.shape(0), axis, rank);
    if (length == 0 || !is_shared_by_rows(facts, Normalization::kScale, rank - axis) ||
        !is_shared_by_rows(facts, Normalization::kBias, rank - axis)) {
      return false;
    }
    const Order order = row_major(rank);
    const auto output = [&](size_t index) {
      return index < facts.output_count() ? planner.output(index, order) : View{};
    };
    const View x = planner.input(0, order);
    const View scale = row_operand(planner, Normalization::kScale, axis);
    const View bias = row_operand(planner, Normalization::kBias, axis);
    const View y = output(0);
    const View means = kCentered ? output(1) : View{};
    const View inverse_roots = output(kCentered ? 2 : 1);
    planner.step("normalize_rows", [=](const Memory& memory) {
      const RowNormalization normalization{.length = length,
                                           .epsilon = layer.epsilon,
                                           .centered = kCentered,
                                           .scale = memory.at<float>(scale),
                                           .bias = memory.at<float>(bias),
                                           .means = memory.at<float>(means),
                                           .inverse_roots = memory.at<float>(inverse_roots)};
      parallel_for(rows, grain_for(2 * length), [&](int64_t begin, int64_t end) {
        kernel(normalization, memory.at<float>(x), memory.at<float>(y), begin, end);
      });
    });
    return true;
  };
}

/// Takes moments for each channel of each run of pixels, merges them into a factor and a shift for each channel of each
/// sample, and applies those. In a planar tensor a run is a whole plane.
class GroupNormalizationStep {
 public:
  GroupNormalizationStep(Planner& planner, const GroupNormalization& layer)
      : isa_(planner.target().isa), epsilon_(layer.epsilon), split_(split_at(planner.shape(0), 1)) {
    constexpr int64_t kRunInCache = 32;
    const int rank = rank_of(planner.shape(0));
    const Order order = channels_last(rank);
    groups_ = layer.group_count(split_.length);
    planar_ = split_.inner > 1 && (split_.length == 1 || !planner.input(0).row_pitch(order));
    x_ = planar_ ? planner.input(0, row_major(rank)) : planner.input_rows(0, order);
    y_ = planar_ ? planner.output(0, row_major(rank)) : planner.output_rows(0, order);
    x_pitch_ = planar_ ? 0 : *x_.row_pitch(order);
    y_pitch_ = planar_ ? 0 : *y_.row_pitch(order);
    run_ = planar_ ? split_.inner : std::min(split_.inner, kRunInCache);
    runs_ = ceil_div(split_.inner, run_);
    scale_ = planner.input(GroupNormalization::kScale, row_major(1));
    bias_ = planner.input(GroupNormalization::kBias, row_major(1));
    means_ = planner.scratch(DType::kFloat32, {split_.outer, runs_, split_.length});
    deviations_ = planner.scratch(DType::kFloat32, means_.shape);
    factors_ = planner.scratch(DType::kFloat32, {split_.outer, split_.length});
    shifts_ = planner.scratch(DType::kFloat32, factors_.shape);
  }

  void operator()(const Memory& memory) const {
    const int64_t parts = split_.outer * (planar_ ? split_.length : runs_);
    const int64_t grain = grain_for(run_ * (planar_ ? 1 : split_.length));
    parallel_for(parts, grain, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) measure(memory, part);
    });
    parallel_for(split_.outer * groups_, grain_for(16 * runs_ * split_.length / groups_),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t group = begin; group < end; ++group) merge(memory, group / groups_, group % groups_);
                 });
    parallel_for(parts, grain, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) apply(memory, part);
    });
  }

 private:
  int64_t pixels_in(int64_t run) const { return std::min(run_, split_.inner - run * run_); }
  int64_t first_pixel(int64_t part) const { return part / runs_ * split_.inner + part % runs_ * run_; }

  void measure(const Memory& memory, int64_t part) const {
    const float* x = memory.at<float>(x_);
    float* means = memory.at<float>(means_);
    float* deviations = memory.at<float>(deviations_);
    if (planar_) return select<RowMomentsKernel>(isa_)(x + part * run_, 1, run_, means + part, deviations + part);
    select<ColumnMomentsKernel>(isa_)(x + first_pixel(part) * x_pitch_, x_pitch_, pixels_in(part % runs_),
                                      split_.length, means + part * split_.length, deviations + part * split_.length);
  }

  void merge(const Memory& memory, int64_t sample, int64_t group) const {
    const int64_t channels = split_.length;
    const int64_t members = channels / groups_;
    const int64_t first = sample * runs_ * channels + group * members;
    const float* means = memory.at<float>(means_) + first;
    const float* deviations = memory.at<float>(deviations_) + first;
    // Both sums are taken around the first mean, which is close enough to the group's for double precision.
    double sum = 0;
    double squares = 0;
    for (int64_t run = 0; run < runs_; ++run) {
      const auto pixels = static_cast<double>(pixels_in(run));
      for (int64_t i = run * channels; i < run * channels + members; ++i) {
        const double distance = static_cast<double>(means[i]) - means[0];
        sum += pixels * distance;
        squares += pixels * distance * distance + deviations[i];
      }
    }
    const auto count = static_cast<double>(members * split_.inner);
    const double mean = means[0] + sum / count;
    const double inverse_root = 1 / std::sqrt(std::max(squares - sum * sum / count, 0.0) / count + epsilon_);
    for (int64_t channel = group * members; channel < (group + 1) * members; ++channel) {
      const auto of_channel = [&](const View& view) {
        return memory.at<float>(view)[view.shape[0] == channels ? channel : group];
      };
      const auto factor = static_cast<float>(inverse_root * of_channel(scale_));
      memory.at<float>(factors_)[sample * channels + channel] = factor;
      memory.at<float>(shifts_)[sample * channels + channel] = static_cast<float>(of_channel(bias_) - mean * factor);
    }
  }

  void apply(const Memory& memory, int64_t part) const {
    const float* x = memory.at<float>(x_);
    float* y = memory.at<float>(y_);
    const int64_t first = planar_ ? part : part / runs_ * split_.length;
    const float* factors = memory.at<float>(factors_) + first;
    const float* shifts = memory.at<float>(shifts_) + first;
    if (planar_) return select<ScaleRunKernel>(isa_)({}, *factors, *shifts, x + part * run_, y + part * run_, run_);
    select<ScaleColumnsKernel>(isa_)({}, factors, shifts, x + first_pixel(part) * x_pitch_, x_pitch_,
                                     y + first_pixel(part) * y_pitch_, y_pitch_, pixels_in(part % runs_),
                                     split_.length);
  }

  Isa isa_;
  float epsilon_;
  AxisSplit split_;  ///< Samples, channels, pixels.
  int64_t groups_;
  bool planar_;
  int64_t x_pitch_, y_pitch_;
  int64_t run_, runs_;
  View x_, y_, scale_, bias_, means_, deviations_, factors_, shifts_;
};

Kernel lower_group_normalization(const Lowering& lowering) {
  if (!is_all_float32(lowering)) return {};
  return [layer = lowering.layer<GroupNormalization>()](Planner& planner) {
    planner.step("normalize_groups", GroupNormalizationStep(planner, layer));
    return true;
  };
}

Kernel lower_local_response(const Lowering& lowering) {
  if (!is_all_float32(lowering)) return {};
  const auto kernel = select<LocalResponseKernel>(lowering.target.isa);
  return [=, layer = lowering.layer<LocalResponseNormalization>()](Planner& planner) {
    const Order order = channels_last(rank_of(planner.shape(0)));
    const View x = planner.input(0, order);
    const View y = planner.output(0, order);
    const int64_t channels = x.shape[1];
    const int64_t before = std::min(layer.channels_before(), channels);
    const LocalResponse response{.channels = channels,
                                 .size = before + 1 + std::min(layer.channels_after(), channels),
                                 .before = before,
                                 .bias = layer.bias,
                                 .factor = layer.alpha / layer.size,
                                 .exponent = layer.beta};
    const View scratch =
        planner.scratch(DType::kFloat32, {planner.target().threads, round_up(channels + response.size, 16)});
    planner.step("local_response", [=, pixels = y.size() / channels](const Memory& memory) {
      parallel_for(pixels, grain_for(channels * response.size), [&](int64_t begin, int64_t end) {
        kernel(response, memory.at<float>(x) + begin * channels, memory.at<float>(y) + begin * channels, end - begin,
               memory.at<float>(scratch) + thread_index() * scratch.shape[1]);
      });
    });
    return true;
  };
}

constexpr auto kRules = std::to_array<KernelRule>({
    {GroupNormalization::kType, lower_group_normalization},
    {LayerNormalization::kType, lower_row_normalization<LayerNormalization>},
    {LocalResponseNormalization::kType, lower_local_response},
    {RMSNormalization::kType, lower_row_normalization<RMSNormalization>},
});

}  // namespace

KernelRules normalization_kernels() { return kRules; }

}  // namespace infer::cpu
