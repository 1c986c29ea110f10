// Recognises x / sqrt(mean(x * x) + epsilon), over the last axes, as RMSNormalization; if x is y - mean(y) over the
// same axes, as the LayerNormalization of y. Either then absorbs a Mul by its scale and an Add of its bias.

#include <algorithm>
#include <numeric>

#include "layers/movement.h"
#include "layers/normalization.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"

namespace infer {
namespace {

bool are_last_axes(const std::vector<int64_t>& axes) {
  return axes.front() == -std::ssize(axes) && std::ranges::adjacent_find(axes) == axes.end();
}

/// The operand of a node that raises it to this power, or kNoValue.
ValueId take_power(Match& match, ValueId id, double exponent) {
  const Node* node = match.producer(id);
  if (node == nullptr || node->inputs.empty()) return kNoValue;
  const ValueId first = node->inputs[0];
  const bool raises = (as_binary(node, BinaryOp::kPow) && scalar_beside(match, node->inputs[1], first) == exponent) ||
                      (exponent == 2 && as_binary(node, BinaryOp::kMul) && node->inputs[1] == first) ||
                      (exponent == 0.5 && as_unary(node, UnaryOp::kSqrt)) ||
                      (exponent == -1 && as_unary(node, UnaryOp::kReciprocal));
  const bool divides_one =
      exponent == -1 && as_binary(node, BinaryOp::kDiv) && scalar_beside(match, first, node->inputs[1]) == 1;
  if (!raises && !divides_one) return kNoValue;
  match.take(*node);
  return node->inputs[divides_one ? 1 : 0];
}

template <class L>
bool normalize(Match& match, ValueId x, const std::vector<int64_t>& axes, float epsilon) {
  if (are_last_axes(axes)) return match.replace(L{axes.front(), epsilon}, {x});
  if (axes.size() > 1 || match.shape(x) == nullptr) return match.decline("it does not normalise over the last axes");
  // Convolutions keep their channels last in memory, so these Transposes move nothing.
  const int rank = rank_of(*match.shape(x));
  Transpose there{Shape(rank)};
  std::iota(there.perm.begin(), there.perm.end(), 0);
  Transpose back = there;
  const int axis = normalize_axis(axes.front(), rank);
  std::rotate(there.perm.begin() + axis, there.perm.begin() + axis + 1, there.perm.end());
  std::rotate(back.perm.begin() + axis, back.perm.end() - 1, back.perm.end());
  return match.replace(std::move(back), {match.add(L{-1, epsilon}, {match.add(std::move(there), {x})})});
}

/// Tries x / sqrt(radicand).
bool fuse_normalization(Match match, ValueId x, ValueId radicand) {
  const std::optional<Affine> sum = as_affine(match, match.producer(radicand));
  if (!sum || sum->scale != 1) return false;
  match.take(*match.producer(radicand));
  const std::optional<Reduction> variance = take_reduction(match, ReduceOp::kMean, sum->x);
  if (!variance || take_power(match, variance->x, 2) != x) return false;
  const auto epsilon = static_cast<float>(sum->shift);

  if (const Found<Binary> centred = as_binary(match.producer(x), BinaryOp::kSub)) {
    Match whole = match;
    whole.take(*centred.node);
    const std::optional<Reduction> mean = take_reduction(whole, ReduceOp::kMean, centred.input(1));
    if (mean && mean->x == centred.input(0) && mean->axes == variance->axes &&
        normalize<LayerNormalization>(whole, mean->x, mean->axes, epsilon)) {
      return true;
    }
  }
  return normalize<RMSNormalization>(match, x, variance->axes, epsilon);
}

/// Tries x * factor.
bool fuse_reciprocal_form(Match match, ValueId x, ValueId factor) {
  ValueId radicand = take_power(match, factor, -0.5);
  if (radicand == kNoValue) radicand = take_power(match, take_power(match, factor, -1), 0.5);
  return fuse_normalization(match, x, radicand);
}

/// Tries to make `parameter` the scale or the bias of the normalization that gives `normalized`.
template <class L>
bool absorb_parameter(Match match, ValueId normalized, ValueId parameter, size_t position) {
  const Found<L> norm = match.find<L>(normalized);
  const Tensor* constant = match.constant(parameter);
  const Shape* shape = match.shape(normalized);
  if (!norm || constant == nullptr || shape == nullptr || norm.node->outputs[0] != normalized) return false;
  if (norm.node->has_input(L::kBias) || norm.node->has_input(position)) return false;
  const Dims line = Dims(*shape).subspan(normalize_axis(norm->axis, rank_of(*shape)));
  const Dims sizes = constant->shape();
  const bool fits = sizes.size() >= line.size() && sizes.size() <= shape->size() &&
                    std::ranges::equal(sizes.last(line.size()), line) && constant->size() == element_count(line);
  if (!fits) return false;
  match.take(*norm.node);
  std::vector<ValueId> inputs = {norm.input(L::kX), norm.input(L::kScale), kNoValue};
  inputs[position] = parameter;
  return match.replace(norm.node->layer, std::move(inputs));
}

void fuse_at(Match match) {
  const Found<Binary> root = match.root_as<Binary>();
  if (!root || !root->activation.is_none() || !fits_float32(match.dtype(root.input(0)))) return;
  if (root->op == BinaryOp::kDiv) {
    const ValueId radicand = take_power(match, root.input(1), 0.5);
    fuse_normalization(match, root.input(0), radicand);
    return;
  }
  if (root->op != BinaryOp::kMul && root->op != BinaryOp::kAdd) return;
  const bool scales = root->op == BinaryOp::kMul;
  const size_t position = scales ? LayerNormalization::kScale : LayerNormalization::kBias;
  for (const auto& [a, b] : both_orders(*root.node)) {
    if (absorb_parameter<LayerNormalization>(match, a, b, position) ||
        absorb_parameter<RMSNormalization>(match, a, b, position) || (scales && fuse_reciprocal_form(match, a, b))) {
      return;
    }
  }
}

}  // namespace

void fuse_normalizations(Rewriter& rewriter) { rewriter.sweep(fuse_at); }

}  // namespace infer
