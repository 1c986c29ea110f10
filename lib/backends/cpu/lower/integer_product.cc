#include "layers/integer_product.h"

#include <algorithm>
#include <array>

#include "backends/cpu/lower/convolution_plan.h"
#include "backends/cpu/packed_weights.h"
#include "backends/cpu/rules.h"
#include "core/parallel.h"
#include "kernels/cpu/depthwise.h"
#include "kernels/cpu/integer_gemm.h"
#include "kernels/cpu/quantize.h"
#include "layers/products.h"

namespace infer::cpu {
namespace {

using enum IntegerProduct::Input;

// What IntegerResults reads for each channel, with a vector to spare.
struct ChannelParameters {
  static int64_t pitch(int64_t channels) { return round_up(channels, 16) + 16; }
  static int64_t bytes(int64_t channels) { return 3 * 4 * pitch(channels); }

  ChannelParameters(std::byte* memory, int64_t channels)
      : offsets(reinterpret_cast<int32_t*>(memory)),
        scales(reinterpret_cast<float*>(memory) + pitch(channels)),
        biases(scales + pitch(channels)) {}

  // The sums of the weights' columns are only needed if the input's zero point is left in the operand.
  void fill(const IntegerProduct& product, const Quantization& input, const int32_t* column_sums) const {
    const auto channels = std::ssize(product.bias);
    const float unit = is_8_bit_integer(product.result) && product.activation.is_none() ? product.output.scale : 1;
    const auto zero = static_cast<uint32_t>(input.zero_point - input.lowest());
    const float* weight_scales = product.weight_scales.data();
    const float* real_biases = product.bias.data();
    const float input_scale = input.scale;
#pragma omp simd
    for (int64_t channel = 0; channel < channels; ++channel) {
      scales[channel] = input_scale * weight_scales[channel] / unit;
      biases[channel] = real_biases[channel] / unit;
    }
    std::fill(offsets, offsets + pitch(channels), 0);
    std::fill(scales + channels, scales + pitch(channels), 0.0F);
    std::fill(biases + channels, biases + pitch(channels), 0.0F);
    if (column_sums == nullptr) return;
#pragma omp simd
    for (int64_t channel = 0; channel < channels; ++channel) {
      offsets[channel] = static_cast<int32_t>(-zero * static_cast<uint32_t>(column_sums[channel]));
    }
  }

  int32_t* offsets;
  float* scales;
  float* biases;
};

// The quantisation of the input in one run.
struct InputLevels {
  InputLevels(Planner& planner, const Quantization& declared)
      : fixed(declared), scale(planner.input(kInputScale)), zero_point(planner.input(kInputZeroPoint)) {}

  Quantization at(const Memory& memory) const {
    Quantization levels = fixed;
    if (const float* value = memory.at<float>(scale)) levels.scale = *value;
    if (const uint8_t* byte = memory.at<uint8_t>(zero_point))
      levels.zero_point = (*byte ^ -fixed.lowest()) + fixed.lowest();
    return levels;
  }

  Quantization fixed;
  View scale;
  View zero_point;
};

// ConvInt8, and InnerProductInt8 as the convolution of a line of pixels with a window of one.
class IntegerKernel {
 public:
  IntegerKernel(const Lowering& lowering, const IntegerProduct& product, const IntegerWeights& form, bool depthwise)
      : product_(product),
        isa_(lowering.target.isa),
        form_(form),
        channels_(std::ssize(product.bias)),
        dynamic_(lowering.node.has_input(kInputScale) || lowering.node.has_input(kInputZeroPoint)) {
    const Tensor& weights = *lowering.constant(kWeights);
    for (size_t byte = 0; byte < product.table.size(); ++byte) {
      table_[byte] = static_cast<uint8_t>(product.table[byte ^ -product.output.lowest()]);
    }
    if (depthwise) {
      depthwise_ = depthwise_weights(weights, [&](int64_t channel, float level) {
        return level - static_cast<float>(product.weight_zero_points[channel]);
      });
      fixed_parameters_ = Tensor(DType::kUint8, {ChannelParameters::bytes(channels_)});
      ChannelParameters(fixed_parameters_.bytes(), channels_).fill(product, product.input, nullptr);
      return;
    }
    form_.is_signed = weights.dtype() == DType::kInt8;
    const bool centred = std::ranges::all_of(product.weight_zero_points,
                                             [&](int32_t zero) { return zero == (form_.is_signed ? 0 : 128); });
    form_.operand = multiplies_bytes(isa_) && centred ? Operand::kBytes : Operand::kShorts;
    packed_ = std::make_shared<PackedWeights>(
        weights,
        header_bytes() +
            4 * packed_words(isa_, form_.layout.groups, form_.layout.columns, form_.runs() * form_.run_words()),
        [this](const std::byte* source, std::byte* packed) { pack(source, packed); });
  }
  IntegerKernel(const IntegerKernel&) = delete;
  IntegerKernel& operator=(const IntegerKernel&) = delete;

  void plan(Planner& planner, Images images, const Order& order, int64_t group, bool joined) const {
    const InputLevels levels(planner, product_.input);
    View x = input_levels(planner, levels, order);
    images.pitch = x.row_pitch(order).value();
    const View residual = residual_rows(planner, kResidual, order);
    const View y = planner.output_rows(0, order);
    const View parameters = dynamic_ ? planner.scratch(DType::kUint8, {ChannelParameters::bytes(channels_)}) : View();
    const IntegerResults unbound{.pitch = y.row_pitch(order).value(),
                                 .dtype = product_.result,
                                 .activation = product_.activation,
                                 .output = product_.output,
                                 .low = product_.low,
                                 .high = product_.high,
                                 .table = product_.table.empty() ? nullptr : table_.data(),
                                 .sum = product_.sum_with_residual ? &*product_.sum_with_residual : nullptr,
                                 .residual_pitch = residual.buffer < 0 ? 0 : residual.row_pitch(order).value()};
    const auto results_at = [=, this](const Memory& memory, const std::byte* fixed, const int32_t* column_sums) {
      const ChannelParameters chosen(dynamic_ ? memory.at<std::byte>(parameters) : const_cast<std::byte*>(fixed),
                                     channels_);
      if (dynamic_) chosen.fill(product_, levels.at(memory), column_sums);
      IntegerResults results = unbound;
      results.y = memory.at<std::byte>(y);
      results.residual = memory.at<std::byte>(residual);
      results.offsets = chosen.offsets;
      results.scales = chosen.scales;
      results.biases = chosen.biases;
      return results;
    };

    if (depthwise_.defined()) {
      return planner.step("int8-depthwise",
                          [=, this, kernel = select<IntegerDepthwiseKernel>(isa_)](const Memory& memory) {
                            kernel(images, levels.at(memory), memory.at<uint8_t>(x), depthwise_.values<float>().data(),
                                   results_at(memory, fixed_parameters_.bytes(), nullptr));
                          });
    }
    const bool staged = needs_staging(images, group);
    if (staged) {
      const View room = staging_room(planner, images, form_.operand);
      planner.step("stage", [=, this, kernel = select<StageKernel>(isa_)](const Memory& memory) {
        kernel(images, form_.operand, levels.at(memory), memory.at<std::byte>(x), memory.at<std::byte>(room));
      });
      x = room;
    }
    planner.step(
        form_.operand == Operand::kBytes ? "int8-gemm-vnni" : "int8-gemm-widened",
        [=, this, kernel = select<IntegerGemmKernel>(isa_), weights = packed_->use_in(planner),
         product = convolution_product(images, channels_, group, joined, form_.operand, staged)](const Memory& memory) {
          const std::byte* packed = weights(memory);
          kernel(product, form_.operand, memory.at<std::byte>(x), packed + header_bytes(),
                 results_at(memory, packed, column_sums_in(packed)));
        });
  }

 private:
  // Packed weights start with the channels' parameters and the columns' sums.
  int64_t header_bytes() const { return ChannelParameters::bytes(channels_) + 4 * round_up(channels_, 16); }
  const int32_t* column_sums_in(const std::byte* packed) const {
    if (form_.operand != Operand::kBytes) return nullptr;
    return reinterpret_cast<const int32_t*>(packed + ChannelParameters::bytes(channels_));
  }

  void pack(const std::byte* source, std::byte* packed) const {
    select<IntegerPackKernel>(isa_)(form_, source, product_.weight_zero_points.data(), packed + header_bytes(),
                                    reinterpret_cast<int32_t*>(packed + ChannelParameters::bytes(channels_)));
    ChannelParameters(packed, channels_).fill(product_, product_.input, column_sums_in(packed));
  }

  bool needs_staging(const Images& images, int64_t group) const {
    const bool in_form = form_.operand == Operand::kBytes && product_.input.dtype == DType::kUint8;
    const bool whole_runs =
        images.channels / group % 4 == 0 && (form_.taps_per_run == 1 || images.pitch == images.channels);
    return !in_form || !whole_runs || is_padded(images);
  }

  View input_levels(Planner& planner, const InputLevels& levels, const Order& order) const {
    if (planner.facts().dtype(kX) != DType::kFloat32) return planner.input_rows(kX, order);
    const View real = planner.input(kX, order);
    View quantized = planner.scratch(product_.input.dtype, real.shape);
    quantized.strides = strides_in(order, real.shape);
    planner.step("quantize", [=, kernel = select<QuantizeKernel>(isa_), size = real.size()](const Memory& memory) {
      parallel_for(size, grain_for(1), [&](int64_t begin, int64_t end) {
        kernel(levels.at(memory), memory.at<float>(real) + begin, memory.at<uint8_t>(quantized) + begin, end - begin);
      });
    });
    return quantized;
  }

  const IntegerProduct& product_;
  Isa isa_;
  IntegerWeights form_;
  int64_t channels_;
  bool dynamic_;
  std::array<uint8_t, 256> table_{};
  std::shared_ptr<PackedWeights> packed_;
  Tensor depthwise_;
  Tensor fixed_parameters_;
};

Kernel lower_conv_int8(const Lowering& lowering) {
  const auto& conv = lowering.layer<ConvInt8>();
  const Tensor* weights = lowering.constant(kWeights);
  if (weights == nullptr || weights->rank() < 3 || weights->size() == 0) return {};
  const bool joined = joins_taps(conv.window, conv.group);
  const IntegerWeights form{WeightLayout::convolution(weights->shape(), conv.group),
                            joined ? weights->shape().back() : 1};
  const bool depthwise = is_depthwise(weights->shape(), conv.group) && form.layout.taps <= kMaxIntegerDepthwiseTaps;
  return [&conv, joined,
          kernel = std::make_shared<IntegerKernel>(lowering, conv.product, form, depthwise)](Planner& planner) {
    const std::optional<Images> images = images_of(planner, conv.window);
    const int rank = planner.facts().rank(kX);
    if (!images || result_shape(*images, planner.shape(kWeights)[0], rank) != planner.output_shape(0)) return false;
    kernel->plan(planner, *images, channels_last(rank), conv.group, joined);
    return true;
  };
}

Kernel lower_inner_product_int8(const Lowering& lowering) {
  const auto& layer = lowering.layer<InnerProductInt8>();
  const Tensor* weights = lowering.constant(kWeights);
  if (weights == nullptr || weights->rank() != 2 || weights->size() == 0) return {};
  const int64_t depth = weights->shape()[layer.trans_b ? 1 : 0];
  const IntegerWeights form{WeightLayout::matrix(depth, weights->size() / depth, layer.trans_b)};
  return [&layer, depth,
          kernel = std::make_shared<IntegerKernel>(lowering, layer.product, form, false)](Planner& planner) {
    const Shape& shape = planner.shape(kX);
    if (matrix_product_shape(shape, planner.shape(kWeights), false, layer.trans_b) != planner.output_shape(0))
      return false;
    Images line{.channels = depth};
    line.axes[2].input = line.axes[2].output = element_count(shape) / depth;
    kernel->plan(planner, line, row_major(rank_of(shape)), 1, false);
    return true;
  };
}

constexpr auto kRules = std::to_array<KernelRule>(
    {{ConvInt8::kType, lower_conv_int8}, {InnerProductInt8::kType, lower_inner_product_int8}});

}  // namespace

KernelRules integer_product_kernels() { return kRules; }

}  // namespace infer::cpu
