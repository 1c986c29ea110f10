// Folds what follows a layer into its epilogue, activation(result * scale + shift + residual), in that order only.
//
// Conv, ConvTranspose, Gemm, BatchNormalization and ScaleShift have one, and absorb a ScaleShift, a BatchNormalization
// with constant parameters, or an activation. Conv and Gemm absorb the Add of a residual too, and Binary an activation.

#include <algorithm>
#include <cmath>

#include "layers/activate.h"
#include "layers/conv.h"
#include "layers/gemm.h"
#include "layers/scale_shift.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"

namespace infer {
namespace {

constexpr int kAnyAxis = -1;
constexpr int kUnknownAxis = -2;
constexpr size_t kResidual = Conv::kResidual;
static_assert(kResidual == Gemm::kResidual);

/// An epilogue, and the axis of its channels.
struct Stage {
  Epilogue epilogue;
  int axis = kAnyAxis;
};

bool is_uniform(const Epilogue& epilogue) { return epilogue.scale.size() <= 1 && epilogue.shift.size() <= 1; }

Stage stage_of(const ScaleShift& layer) { return {layer.epilogue, is_uniform(layer.epilogue) ? kAnyAxis : layer.axis}; }

bool takes_residual(const Node& node) { return node.layer.is<Conv>() || node.layer.is<Gemm>(); }

/// The epilogue that a node has.
std::optional<Stage> own_stage(const Match& match, const Node* node) {
  if (node == nullptr) return std::nullopt;
  if (const auto* layer = node->layer.as<Conv>()) return Stage{layer->epilogue, 1};
  if (const auto* layer = node->layer.as<ConvTranspose>()) return Stage{layer->epilogue, 1};
  if (const auto* layer = node->layer.as<BatchNormalization>()) return Stage{layer->epilogue, 1};
  if (const auto* layer = node->layer.as<ScaleShift>()) return stage_of(*layer);
  if (const auto* layer = node->layer.as<Gemm>()) {
    const Shape* shape = match.shape(node->outputs[0]);
    return Stage{layer->epilogue, shape != nullptr ? rank_of(*shape) - 1 : kUnknownAxis};
  }
  return std::nullopt;
}

template <class L>
Layer with_epilogue(L layer, Epilogue&& epilogue) {
  layer.epilogue = std::move(epilogue);
  return layer;
}

Layer with_stage(const Layer& host, Stage stage) {
  if (const auto* layer = host.as<Conv>()) return with_epilogue(*layer, std::move(stage.epilogue));
  if (const auto* layer = host.as<ConvTranspose>()) return with_epilogue(*layer, std::move(stage.epilogue));
  if (const auto* layer = host.as<BatchNormalization>()) return with_epilogue(*layer, std::move(stage.epilogue));
  if (const auto* layer = host.as<Gemm>()) return with_epilogue(*layer, std::move(stage.epilogue));
  return ScaleShift{std::max(stage.axis, 0), std::move(stage.epilogue)};
}

/// The epilogue that the whole of the root is, if it is one.
std::optional<Stage> root_as_stage(const Match& match) {
  if (const Found<Activate> root = match.root_as<Activate>()) return Stage{{.activation = root->activation}};
  if (const Found<ScaleShift> root = match.root_as<ScaleShift>()) return stage_of(*root.layer);
  const Found<BatchNormalization> root = match.root_as<BatchNormalization>();
  std::array<const Tensor*, 4> parameters = {};
  for (size_t index = 0; index < parameters.size(); ++index) {
    parameters[index] = match.constant(root.input(index + 1));
    if (parameters[index] == nullptr || parameters[index]->shape() != parameters[0]->shape()) {
      match.decline("its parameters are not constant");
      return std::nullopt;
    }
  }
  return stage_of({1, root->folded(*parameters[0], *parameters[1], *parameters[2], *parameters[3])});
}

/// `first`, which has no activation, and then `second`. Nothing if float32 cannot hold that.
std::optional<Epilogue> compose(const Epilogue& first, const Epilogue& second) {
  Epilogue both{.activation = second.activation};
  both.scale.resize(std::max(first.scale.size(), second.scale.size()));
  both.shift.resize(std::max({first.shift.size(), second.shift.size(), first.shift.empty() ? 0 : second.scale.size()}));
  for (int64_t channel = 0; channel < std::ssize(both.scale); ++channel) {
    both.scale[channel] = first.scale_at(channel) * second.scale_at(channel);
  }
  for (int64_t channel = 0; channel < std::ssize(both.shift); ++channel) {
    both.shift[channel] =
        static_cast<float>(double{first.shift_at(channel)} * second.scale_at(channel) + second.shift_at(channel));
  }
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(both.scale, is_finite) || !std::ranges::all_of(both.shift, is_finite)) return std::nullopt;
  return both;
}

/// (x - mean) * scale is exact for an x near the mean. x * scale - mean * scale is not, if that mean is large.
bool would_cancel(const Epilogue& first, const Epilogue& second, const Epilogue& both) {
  constexpr float kLargestShift = 64;
  return !first.shift.empty() && !second.scale.empty() &&
         std::ranges::any_of(both.shift, [](float shift) { return std::abs(shift) > kLargestShift; });
}

bool absorb_stage(Match match) {
  const Node* host = match.producer(match.root().inputs[0]);
  const std::optional<Stage> first = own_stage(match, host);
  if (!first) return false;
  match.take(*host);
  if (!first->epilogue.activation.is_none()) return match.decline("an activation comes first");
  if (!match.root().layer.is<Activate>() && takes_residual(*host) && host->has_input(kResidual)) {
    return match.decline("a residual is added first");
  }
  const std::optional<Stage> second = root_as_stage(match);
  if (!second) return false;
  if (first->axis != kAnyAxis && second->axis != kAnyAxis && first->axis != second->axis) {
    return match.decline("their channels lie along different axes");
  }
  std::optional<Epilogue> both = compose(first->epilogue, second->epilogue);
  if (!both) return match.decline("the merged coefficients are not finite");
  if (host->layer.is<ScaleShift>() && would_cancel(first->epilogue, second->epilogue, *both)) {
    return match.decline("scaling a large shift would lose digits");
  }
  const int axis = first->axis == kAnyAxis ? second->axis : first->axis;
  return match.replace(with_stage(host->layer, {std::move(*both), axis}), host->inputs);
}

bool absorb_residual(Match match, ValueId result, ValueId residual) {
  const Node* host = match.producer(result);
  if (host == nullptr || !takes_residual(*host) || host->has_input(kResidual)) return false;
  std::optional<Stage> stage = own_stage(match, host);
  if (!stage) return false;
  match.take(*host);
  if (!stage->epilogue.activation.is_none()) return match.decline("an activation comes before the sum");
  // Equal shapes are the kernels' fast case. Sizes that are unknown here may yet differ, which the layers allow.
  const auto looks_equal = [](int64_t a, int64_t b) { return may_equal(a, b) && (a == 1) == (b == 1); };
  const Shape* shape = match.shape(result);
  const Shape* other = match.shape(residual);
  if (shape == nullptr || other == nullptr || !std::ranges::equal(*shape, *other, looks_equal)) {
    return match.decline("the two summands differ in shape");
  }
  stage->epilogue.activation = match.root_as<Binary>()->activation;
  std::vector<ValueId> inputs = host->inputs;
  inputs.resize(kResidual + 1, kNoValue);
  inputs[kResidual] = residual;
  return match.replace(with_stage(host->layer, std::move(*stage)), std::move(inputs));
}

bool activate_binary(Match match, const Activation& activation) {
  const Node* host = match.producer(match.root().inputs[0]);
  for (const BinaryOp op : {BinaryOp::kAdd, BinaryOp::kSub, BinaryOp::kMul, BinaryOp::kDiv}) {
    if (!as_binary(host, op)) continue;
    match.take(*host);
    return match.replace(Binary{op, activation}, host->inputs);
  }
  return false;
}

void fuse_at(const Match& match) {
  const Node& root = match.root();
  if (!fits_float32(match.dtype(root.outputs[0]))) return;
  if (const Found<Activate> activate = match.root_as<Activate>()) {
    if (!activate_binary(match, activate->activation)) absorb_stage(match);
  } else if (root.layer.is<ScaleShift>() || root.layer.is<BatchNormalization>()) {
    absorb_stage(match);
  } else if (const Found<Binary> binary = match.root_as<Binary>(); binary && binary->op == BinaryOp::kAdd) {
    for (const auto& [result, residual] : both_orders(root)) {
      if (absorb_residual(match, result, residual)) return;
    }
  }
}

}  // namespace

void fuse_epilogues(Rewriter& rewriter) { rewriter.sweep(fuse_at); }

}  // namespace infer
