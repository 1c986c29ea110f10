// An integer product takes over the layers that follow it, one at a time and in the order of its epilogue:
//
//   int32    Cast to float32
//   float32  a run-time scale; per-channel scales and shifts; a residual; an activation; QuantizeLinear
//   8 bits   LookupInt8; AddInt8
//
// So dynamic quantisation (MatMulInteger, Cast, Mul, Add) and a QDQ group end as the same layer.

#include <algorithm>

#include "layers/activate.h"
#include "layers/cast.h"
#include "layers/elementwise.h"
#include "layers/integer_elementwise.h"
#include "layers/integer_product.h"
#include "passes/arithmetic.h"
#include "passes/int8/passes.h"
#include "passes/int8/qdq.h"

namespace infer {
namespace {

using enum IntegerProduct::Input;

/// A copy of a ConvInt8 or an InnerProductInt8, to be changed and put in the root's place.
struct Draft : IntegerProduct {
  const Node* node;
  std::vector<ValueId> inputs;

  /// Whether a scale, a shift or a residual can still be applied to the result.
  bool is_linear() const { return result == DType::kFloat32 && activation.is_none() && inputs[kResidual] == kNoValue; }

  bool replace_root(Match& match) const {
    match.take(*node);
    if (const auto* conv = node->layer.as<ConvInt8>()) {
      return match.replace(ConvInt8{conv->window, conv->group, *this}, inputs);
    }
    return match.replace(InnerProductInt8{node->layer.as<InnerProductInt8>()->trans_b, *this}, inputs);
  }
};

std::optional<Draft> draft_of(const Node* node) {
  const auto conv = Found<ConvInt8>::at(node);
  const auto inner = Found<InnerProductInt8>::at(node);
  if (!conv && !inner) return std::nullopt;
  Draft draft = {conv ? conv->product : inner->product, node, node->inputs};
  draft.inputs.resize(kInputZeroPoint + 1, kNoValue);
  return draft;
}

/// Of the product that gives a value, unless something else reads that too.
std::optional<Draft> private_product(const Match& match, ValueId id) {
  return id != kNoValue && match.is_private(id) ? draft_of(match.producer(id)) : std::nullopt;
}

bool apply_affine(const Match& match, const ChannelAffine& affine, Draft& draft) {
  const int axes_after = draft.node->layer.is<ConvInt8>() ? rank_of(*match.shape(draft.inputs[kWeights])) - 2 : 0;
  if (!draft.is_linear() || !affine.suits(axes_after, std::ssize(draft.bias))) return false;
  for (size_t channel = 0; channel < draft.bias.size(); ++channel) {
    const double scale = affine.scale_at(channel);
    draft.weight_scales[channel] = static_cast<float>(draft.weight_scales[channel] * scale);
    draft.bias[channel] = static_cast<float>(draft.bias[channel] * scale + affine.shift_at(channel));
  }
  return true;
}

/// `factor` is one number that comes at run time, perhaps times the weights' scales.
bool absorb_run_time_scale(Match match, ValueId x, ValueId factor, Draft draft) {
  const auto is_zero = [](float value) { return value == 0; };
  if (!draft.is_linear() || draft.inputs[kInputScale] != kNoValue || draft.input.scale != 1) return false;
  if (!std::ranges::all_of(draft.bias, is_zero) || match.dtype(draft.inputs[kX]) == DType::kFloat32) return false;
  if (const auto product = as_binary(match.producer(factor), BinaryOp::kMul)) {
    for (const size_t side : {0, 1}) {
      const Tensor* constant = match.constant(product.input(side));
      const auto scales = constant != nullptr ? channel_factor(match, x, *constant) : std::nullopt;
      if (!scales || !apply_affine(match, *scales, draft)) continue;
      match.share(*product.node);
      factor = product.input(1 - side);
      break;
    }
  }
  const Shape* shape = match.shape(factor);
  if (shape == nullptr || element_count(*shape) != 1) return false;
  if (rank_of(*shape) > (match.shape(x) != nullptr ? rank_of(*match.shape(x)) : 0)) return false;
  draft.inputs[kInputScale] = factor;
  return draft.replace_root(match);
}

/// Whether the operand is not known to be broadcast by the other one, which would have the product computed again.
bool spans_result(const Match& match, ValueId operand) {
  const Shape* own = match.shape(operand);
  const Shape* result = match.shape(match.root().outputs[0]);
  return own == nullptr || result == nullptr || may_equal(*own, *result);
}

bool absorb_quantize(Match match, GroupEnd end, Draft draft) {
  if (draft.result != DType::kFloat32 || draft.inputs[kResidual] != kNoValue) return false;
  if (end.absorb(draft.activation)) draft.activation = {};
  draft.result = end.output.dtype;
  draft.output = end.output;
  draft.low = end.low;
  draft.high = end.high;
  return draft.replace_root(match);
}

bool absorb_lookup(Match match, const LookupInt8& lookup, Draft draft) {
  if (draft.sum_with_residual || lookup.output.dtype != draft.result) return false;
  for (int32_t& level : draft.table) level = lookup(level);
  if (draft.table.empty()) draft.table = lookup.table;
  return draft.replace_root(match);
}

bool absorb_sum(Match match, QuantizedSum sum, size_t side, Draft draft) {
  if (draft.sum_with_residual || sum.a.dtype != sum.output.dtype || sum.b.dtype != sum.output.dtype) return false;
  if (!spans_result(match, match.root().input(side))) return false;
  if (side == 1) std::swap(sum.a, sum.b);
  draft.sum_with_residual = sum;
  draft.inputs[kResidual] = match.root().input(1 - side);
  return draft.replace_root(match);
}

bool absorb_residual(Match match, const Binary& add, size_t side, Draft draft) {
  if (add.op != BinaryOp::kAdd || !draft.is_linear() || !spans_result(match, match.root().input(side))) return false;
  draft.inputs[kResidual] = match.root().input(1 - side);
  draft.activation = add.activation;
  return draft.replace_root(match);
}

/// Into the product that gives the root's input at `side`.
bool absorb(Match match, size_t side, bool residuals) {
  const Node& root = match.root();
  std::optional<Draft> draft = private_product(match, root.input(side));
  if (!draft) return false;
  if (const auto cast = match.root_as<Cast>(); cast && cast->to == DType::kFloat32 && draft->result == DType::kInt32) {
    draft->result = DType::kFloat32;
    return draft->replace_root(match);
  }
  if (const auto activate = match.root_as<Activate>(); activate && draft->activation.is_none()) {
    draft->activation = activate->activation;
    return draft->replace_root(match);
  }
  if (const std::optional<GroupEnd> end = quantizing_root(match)) return absorb_quantize(match, *end, *draft);
  if (const auto lookup = match.root_as<LookupInt8>()) return absorb_lookup(match, *lookup.layer, *draft);
  if (const auto add = match.root_as<AddInt8>()) return absorb_sum(match, add->sum, side, *draft);

  Match with_constants = match;
  if (const auto affine = channel_affine(with_constants, root); affine && apply_affine(match, *affine, *draft)) {
    return draft->replace_root(with_constants);
  }
  if (as_binary(&root, BinaryOp::kMul))
    return absorb_run_time_scale(match, root.input(side), root.input(1 - side), *draft);
  const auto binary = match.root_as<Binary>();
  return binary && residuals && absorb_residual(match, *binary.layer, side, *draft);
}

void absorb_all(Rewriter& rewriter, bool residuals) {
  rewriter.sweep([=](const Match& match) { return absorb(match, 0, residuals) || absorb(match, 1, residuals); });
}

/// An InnerProductInt8 quantises its own input as it packs it.
void absorb_input_quantize(Match match) {
  if (!match.root_as<InnerProductInt8>() || !match.is_private(match.root().input(kX))) return;
  const Node* quantize = match.producer(match.root().input(kX));
  const InnerProductInt8 layer = *match.root_as<InnerProductInt8>().layer;
  if (quantize == nullptr || quantization_of(match, *quantize) != layer.product.input) return;
  if (match.root().has_input(kInputScale) || match.root().has_input(kInputZeroPoint)) return;
  if (!is_8_bit_integer(match.dtype(match.root().input(kX)))) return;
  std::vector<ValueId> inputs = match.root().inputs;
  inputs[kX] = quantize->input(0);
  match.share(*quantize);
  match.replace(layer, std::move(inputs));
}

}  // namespace

// A float residual waits, since it would keep a Gelu or a QuantizeLinear's group from being recognised.
void absorb_into_products(Rewriter& rewriter) { absorb_all(rewriter, false); }

void finish_products(Rewriter& rewriter) {
  absorb_all(rewriter, true);
  rewriter.sweep(absorb_input_quantize);
}

}  // namespace infer
