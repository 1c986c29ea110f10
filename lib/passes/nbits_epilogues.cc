// A MatMulNBits absorbs what follows it, in the order in which it applies them: a bias, a residual, an activation.

#include "layers/activate.h"
#include "layers/block_quantized.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"

namespace infer {
namespace {

bool absorb_sum(Match match, ValueId result, ValueId term) {
  const Found<MatMulNBits> product = match.take<MatMulNBits>(result);
  if (!product || !product->activation.is_none() || product.node->has_input(MatMulNBits::kResidual)) return false;
  const Tensor* constant = match.constant(term);
  const bool is_bias = constant != nullptr && constant->shape() == Shape{product->columns} &&
                       !product.node->has_input(MatMulNBits::kBias);
  std::vector<ValueId> inputs = product.node->inputs;
  inputs.resize(MatMulNBits::kResidual + 1, kNoValue);
  inputs[is_bias ? MatMulNBits::kBias : MatMulNBits::kResidual] = term;
  return match.replace(*product.layer, std::move(inputs));
}

void absorb(Match match) {
  if (const Found<Activate> activate = match.root_as<Activate>()) {
    const Found<MatMulNBits> product = match.take<MatMulNBits>(activate.input(0));
    if (!product || !product->activation.is_none()) return;
    MatMulNBits fused = *product.layer;
    fused.activation = activate->activation;
    match.replace(fused, product.node->inputs);
  } else if (as_binary(&match.root(), BinaryOp::kAdd)) {
    for (const auto& [result, term] : both_orders(match.root())) {
      if (absorb_sum(match, result, term)) return;
    }
  }
}

}  // namespace

void fuse_nbits_epilogues(Rewriter& rewriter) { rewriter.sweep(absorb); }

}  // namespace infer
