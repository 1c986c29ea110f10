#include "backends/openvino/fusion_fences.h"

#include <algorithm>
#include <functional>
#include <openvino/op/clamp.hpp>
#include <openvino/op/fake_quantize.hpp>
#include <openvino/op/matmul.hpp>
#include <openvino/op/maximum.hpp>
#include <openvino/op/pad.hpp>
#include <openvino/op/relu.hpp>
#include <openvino/op/transpose.hpp>
#include <openvino/op/unsqueeze.hpp>
#include <openvino/op/util/arithmetic_reductions_keep_dims.hpp>
#include <optional>
#include <utility>

#include "backends/openvino/attention_faults.h"
#include "backends/openvino/wiring.h"

namespace infer::openvino {
namespace {

/// Whether it varies along one axis alone, which is not the last.
bool crosses_columns(const ov::PartialShape& shape) {
  if (shape.is_dynamic() || shape.size() < 2) return false;
  const ov::Shape sizes = shape.to_shape();
  return sizes.back() == 1 && std::ranges::count(sizes, 1U) == std::ssize(sizes) - 1;
}

bool mistakes_channels(const ov::Node& operation) {
  const bool reduces = ov::is_type<op::util::ArithmeticReductionKeepDims>(&operation);
  return ov::is_type<op::v0::MatMul>(&operation) || (reduces && operation.get_output_partial_shape(0).size() != 4);
}

/// A variable that is shifted or scaled by a constant.
struct Affine {
  ov::Input<ov::Node> input;  ///< Where the operation reads x.
  Wire x;
  Wire constant;
  bool scales;
  bool widens;  ///< Whether the constant broadcasts x.
};

std::optional<Affine> as_affine(ov::Node& operation, const Marked& is_constant) {
  const bool scales = is_factor(operation);
  if (!(scales || is_shift(operation)) || count_variable_inputs(operation, is_constant) != 1) return std::nullopt;
  const size_t variable = is_constant(operation.input_value(0)) ? 1 : 0;
  const Wire x = operation.input_value(variable);
  return Affine{operation.input(variable), x, operation.input_value(1 - variable), scales,
                x.get_partial_shape() != operation.get_output_partial_shape(0)};
}

/// OpenVINO merges a per-channel operation into the matrix product or reduction before it as if the channels were
/// the last axis.
void fence_channels(ov::Model& model, const Marked& is_constant) {
  Marked is_merged;
  const auto is_across = [&](const Wire& wire) {
    return is_constant(wire) && crosses_columns(wire.get_partial_shape());
  };
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    const int64_t variables = count_variable_inputs(*operation, is_constant);
    if (variables == 0 || ov::is_type<Convolution>(operation)) continue;
    if (mistakes_channels(*operation)) {
      is_merged.add(*operation);
      continue;
    }
    const ov::OutputVector inputs = operation->input_values();
    const auto host = std::ranges::find_if(inputs, std::cref(is_merged));
    if (host == inputs.end() || !host->get_partial_shape().compatible(operation->get_output_partial_shape(0))) continue;
    if (std::ranges::any_of(inputs, is_across)) {
      fence(model, *host);
    } else if (variables == 1) {
      is_merged.add(*operation);
    }
  }
}

/// OpenVINO can lose the axes that a constant adds to the other operand, so that gets them beforehand.
void spell_out_added_axes(const ov::Model& model, const Marked& is_constant) {
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    const std::optional<Affine> affine = as_affine(*operation, is_constant);
    if (!affine) continue;
    const int added = rank_of(operation->output(0)) - rank_of(affine->x);
    if (added > 0) affine->input.replace_source_output(make<op::v0::Unsqueeze>(affine->x, axis_range(0, added)));
  }
}

/// OpenVINO takes a factor after an RMS normalisation for its scale, even one that broadcasts the result, and even
/// across an output.
void fence_widening_factors(const ov::Model& model, const Marked& is_constant) {
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    const std::optional<Affine> affine = as_affine(*operation, is_constant);
    if (!affine || !affine->scales || !affine->widens || !affine->x.get_element_type().is_real()) continue;
    affine->input.replace_source_output(make<op::v1::Maximum>(affine->x, affine->x));
  }
}

bool varies_in_space(const Wire& factor, const Convolution& convolution) {
  const ov::PartialShape& shape = factor.get_partial_shape();
  const auto axes = static_cast<ptrdiff_t>(std::min(shape.size(), convolution.get_strides().size()));
  return std::any_of(shape.end() - axes, shape.end(), [](const ov::Dimension& size) { return size != 1; });
}

/// Whether some of its windows would read nothing but padding, if it took over that of `pad`.
bool would_read_only_padding(const Convolution& convolution, const op::util::PadBase& pad) {
  const ov::PartialShape& weights = convolution.get_input_partial_shape(1);
  const ov::CoordinateDiff begins = pad.get_pads_begin();
  const ov::CoordinateDiff ends = pad.get_pads_end();
  const size_t axes = convolution.get_strides().size();
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t kernel = weights[static_cast<ptrdiff_t>(weights.size() - axes + axis)].get_length();
    const int64_t padding = std::max(begins[axis + 2] + convolution.get_pads_begin()[axis],
                                     ends[axis + 2] + convolution.get_pads_end()[axis]);
    if (padding > (kernel - 1) * static_cast<int64_t>(convolution.get_dilations()[axis])) return true;
  }
  return false;
}

/// OpenVINO moves a factor into a convolution's weights even if it broadcasts the input or differs from pixel to pixel,
/// and gives a convolution more padding than its kernels can take.
void fence_convolution_inputs(ov::Model& model, const Marked& is_constant) {
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    const auto* convolution = ov::as_type<Convolution>(operation.get());
    if (convolution == nullptr) continue;
    const Wire x = operation->input_value(0);
    const std::optional<Affine> affine = as_affine(*x.get_node(), is_constant);
    const auto* pad = ov::as_type<op::util::PadBase>(x.get_node());
    if (affine && affine->scales && (affine->widens || varies_in_space(affine->constant, *convolution)))
      fence(model, x);
    if (pad != nullptr && would_read_only_padding(*convolution, *pad)) fence(model, x);
  }
}

bool samples_pixels(const Convolution& convolution) {
  const ov::Strides& strides = convolution.get_strides();
  const ov::PartialShape& weights = convolution.get_input_partial_shape(1);
  return std::ranges::any_of(strides, [](size_t stride) { return stride > 1; }) &&
         std::all_of(weights.end() - std::ssize(strides), weights.end(), [](const auto& size) { return size == 1; });
}

/// With open sizes, OpenVINO writes a convolution's result over the other term of a sum even if that is smaller, and
/// can misread that term if there is only one spatial axis.
bool is_unsafe_sum(const ov::Node& operation) {
  const ov::PartialShape& shape = operation.get_output_partial_shape(0);
  return is_shift(operation) && shape.is_dynamic() &&
         (shape.rank() == 3 || operation.get_input_partial_shape(0) != operation.get_input_partial_shape(1));
}

/// Keeps a convolution from such a sum. And from a Transpose, before which OpenVINO makes a matrix product of a 1x1
/// convolution and forgets its strides.
void fence_convolution_results(const ov::Model& model, const Marked& is_constant) {
  Marked is_convolved;
  Marked is_sampled;
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    if (const auto* convolution = ov::as_type<Convolution>(operation.get())) {
      is_convolved.add(*operation);
      if (samples_pixels(*convolution)) is_sampled.add(*operation);
      continue;
    }
    for (const ov::Input<ov::Node>& input : operation->inputs()) {
      const Wire x = input.get_source_output();
      if (!is_convolved(x)) continue;
      if (ov::is_type<op::v1::Transpose>(operation)) {
        if (is_sampled(x)) separate(input);
      } else if (count_variable_inputs(*operation, is_constant) > 1) {
        if (is_unsafe_sum(*operation)) separate(input);
      } else if (is_shift(*operation) || is_factor(*operation)) {
        is_convolved.add(*operation);
        if (is_sampled(x)) is_sampled.add(*operation);
      }
    }
  }
}

/// OpenVINO hands the strides of a 1x1 convolution back to the operations before it, and so between a matrix product of
/// levels and the scales of its columns.
void fence_sampled_products(ov::Model& model) {
  Marked is_multiplied;
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    if (const auto* convolution = ov::as_type<Convolution>(operation.get())) {
      const Wire x = operation->input_value(0);
      if (samples_pixels(*convolution) && is_multiplied(x)) fence(model, x);
    } else if (ov::is_type<op::v0::MatMul>(operation) ||
               (!ov::is_type<op::v0::FakeQuantize>(operation) && is_multiplied.feeds(*operation))) {
      is_multiplied.add(*operation);
    }
  }
}

/// OpenVINO clamps levels before it dequantises them, with bounds that it rounds to whole levels.
void fence_clamps(const ov::Model& model, const Marked& is_constant) {
  Marked is_levels;
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    const ov::element::Type type = operation->get_output_element_type(0);
    const bool gives_levels =
        ov::is_type<op::v0::FakeQuantize>(operation) || type == ov::element::u8 || type == ov::element::i8;
    if (is_constant(operation->output(0)) || !(gives_levels || is_levels.feeds(*operation))) continue;
    const bool combines = (is_shift(*operation) || is_factor(*operation)) && !as_affine(*operation, is_constant);
    if (ov::is_type<op::v0::Clamp>(operation)) {
      separate(operation->input(0));
    } else if (!combines && !is_product(*operation) && !ov::is_type<op::v1::Maximum>(operation)) {
      is_levels.add(*operation);
    }
  }
}

/// With AVX-512, OpenVINO generates one kernel for a chain of products of a few rows, which can be wrong or crash.
void fence_short_products(ov::Model& model) {
  constexpr int64_t kMostRows = 8;
  bool after_product = false;
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    if (!ov::is_type<op::v0::MatMul>(operation)) continue;
    const ov::PartialShape& shape = operation->get_output_partial_shape(0);
    if (shape.rank() != 2 || shape[0].get_min_length() > kMostRows) continue;
    if (std::exchange(after_product, true)) fence(model, operation->input_value(0));
  }
}

/// OpenVINO's kernel for matrices of up to 2x2 gets the operations that it merges wrong.
void fence_tiny_products(ov::Model& model, const Marked& is_constant) {
  const auto may_be_tiny = [](const Wire& matrices) {
    const ov::PartialShape& shape = matrices.get_partial_shape();
    const auto axes = static_cast<ptrdiff_t>(std::min<size_t>(shape.size(), 2));
    return std::all_of(shape.end() - axes, shape.end(), [](const auto& size) { return size.get_min_length() <= 2; });
  };
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    if (!ov::is_type<op::v0::MatMul>(operation) || is_constant(operation->output(0))) continue;
    if (std::ranges::all_of(operation->input_values(), may_be_tiny)) fence(model, operation->output(0));
  }
}

/// Whether the product that gives `x` will take a shift of this shape for its bias.
bool takes_bias(const Wire& x, const ov::PartialShape& shift) {
  const ov::Node* product = x.get_node();
  return x.get_target_inputs().size() == 1 &&
         (ov::is_type<Convolution>(product) || (ov::is_type<op::v0::MatMul>(product) && !crosses_columns(shift)));
}

/// Whether it ends a chain of constant factors and shifts, one of which is neither a scalar nor a bias.
bool ends_channelwise_chain(ov::Node* operation, const Marked& is_constant) {
  while (const std::optional<Affine> affine = as_affine(*operation, is_constant)) {
    const ov::PartialShape& shape = affine->constant.get_partial_shape();
    const bool is_scalar = std::ranges::all_of(shape, [](const ov::Dimension& size) { return size == 1; });
    if (!is_scalar) return affine->scales || !takes_bias(affine->x, shape);
    operation = affine->x.get_node();
  }
  return false;
}

/// OpenVINO moves such a chain into the rounding after it. That may then give every channel the first one's numbers,
/// or overwrite what others read.
void fence_roundings(const ov::Model& model, const Marked& is_constant) {
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    if (!ov::is_type<op::v0::FakeQuantize>(operation)) continue;
    ov::Node* source = operation->get_input_node_ptr(0);
    if (ov::is_type<op::v0::Relu>(source)) source = source->get_input_node_ptr(0);
    if (ends_channelwise_chain(source, is_constant)) separate(operation->input(0));
  }
}

}  // namespace

void add_fusion_fences(ov::Model& model) {
  const Marked is_constant = find_constants(model);
  spell_out_added_axes(model, is_constant);
  fence_channels(model, is_constant);
  fence_widening_factors(model, is_constant);
  fence_convolution_inputs(model, is_constant);
  fence_convolution_results(model, is_constant);
  fence_sampled_products(model);
  fence_attention_sums(model, is_constant);
  fence_clamps(model, is_constant);
  fence_short_products(model);
  fence_tiny_products(model, is_constant);
  fence_roundings(model, is_constant);  // Last, since a fence is one more reader.
}

}  // namespace infer::openvino
