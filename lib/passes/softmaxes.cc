// Recognises Softmax and LogSoftmax where they are spelled out, with s = x - max(x) along one axis, as
//
//   exp(s) / sum(exp(s))        s - log(sum(exp(s)))

#include "layers/softmax.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"

namespace infer {
namespace {

/// The operand of `op`, if that gives the value; else kNoValue.
ValueId take_operand(Match& match, UnaryOp op, ValueId id) {
  const Found<Unary> unary = match.take<Unary>(id);
  return unary && unary->op == op ? unary.input(0) : kNoValue;
}

void fuse_at(Match match) {
  const Node& root = match.root();
  const bool log = static_cast<bool>(as_binary(&root, BinaryOp::kSub));
  if (!log && !as_binary(&root, BinaryOp::kDiv)) return;
  const ValueId total = log ? take_operand(match, UnaryOp::kLog, root.inputs[1]) : root.inputs[1];
  const std::optional<Reduction> sum = take_reduction(match, ReduceOp::kSum, total);
  if (!sum || sum->axes.size() != 1) return;
  const ValueId shifted = take_operand(match, UnaryOp::kExp, sum->x);
  const Found<Binary> difference = as_binary(match.producer(shifted), BinaryOp::kSub);
  if (!difference || root.inputs[0] != (log ? shifted : sum->x)) return;
  match.take(*difference.node);
  const std::optional<Reduction> largest = take_reduction(match, ReduceOp::kMax, difference.input(1));
  if (!largest || largest->x != difference.input(0) || largest->axes != sum->axes) return;
  match.replace(Softmax{sum->axes[0], log}, {largest->x});
}

}  // namespace

void fuse_softmaxes(Rewriter& rewriter) { rewriter.sweep(fuse_at); }

}  // namespace infer
