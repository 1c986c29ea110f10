// Recognises attention as ScaledDotProduct, reading back from its second product:
//
//   MatMul(guard(Softmax(mask(MatMul(q, k)))), v)
//
// The guard, which zeroes NaN, is optional. So is the mask: an Add, or a Where that fills in a huge negative number.
// Scalar factors may stand on q, on k and on their product.

#include "layers/attention.h"

#include "layers/gemm.h"
#include "layers/softmax.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"

namespace infer {
namespace {

/// Adding a score to a number below this changes no bit of it.
constexpr double kAbsorbingFill = -1e30;

/// What Where(IsNaN(x), 0, x) guards; else the value itself.
ValueId take_nan_guard(Match& match, ValueId id) {
  const Found<Where> where = match.find<Where>(id);
  if (!where) return id;
  const ValueId x = where.input(2);
  const Found<Unary> test = as_unary(match.producer(where.input(0)), UnaryOp::kIsNan);
  if (!test || test.input(0) != x || scalar_beside(match, where.input(1), x) != 0) return id;
  match.take(*where.node);
  match.take(*test.node);
  return x;
}

/// Finishes the pattern, if `scores` is a scaled product. `make_mask` is only called then.
bool fuse_scores(Match match, ScaledDotProduct layer, ValueId scores, FunctionRef<ValueId(Match&)> make_mask) {
  const Affine scaled = take_scaling(match, scores);
  const Found<MatMul> product = match.take<MatMul>(scaled.x);
  if (!product) return false;
  const Affine q = take_scaling(match, product.input(0));
  const Affine k = take_scaling(match, product.input(1));
  const ValueId v = match.root().inputs[1];
  for (const ValueId id : {q.x, k.x, v}) {
    if (match.shape(id) == nullptr) return match.decline("the rank of the queries, keys or values is unknown");
    if (match.shape(id)->size() < 2) return false;
  }
  // Constant matrices are weights, which a Gemm packs.
  for (const ValueId id : {k.x, v}) {
    if (match.constant(id) != nullptr && match.shape(id)->size() == 2) return false;
  }
  if (match.shape(k.x)->back() == 1 && match.shape(v)->end()[-2] != 1) return false;
  const double scale = scaled.scale * product->alpha * q.scale * k.scale;
  if (!is_float32_coefficient(scale)) return false;
  layer.scale = static_cast<float>(scale);
  const ValueId mask = make_mask(match);
  return match.replace(layer, {q.x, k.x, v, mask});
}

void fuse_filled(Match match, const ScaledDotProduct& layer, const Node& where) {
  match.take(where);
  for (const size_t filled : {1, 2}) {
    const std::optional<double> fill = match.scalar(where.inputs[filled]);
    if (!fill || !(*fill <= kAbsorbingFill)) continue;
    const auto make_mask = [&](Match& fused) {
      std::vector<ValueId> inputs = where.inputs;
      inputs[3 - filled] = fused.add_constant(zeros(fused.dtype(where.outputs[0]), {}));
      return fused.add(Where{}, std::move(inputs));
    };
    if (fuse_scores(match, layer, where.inputs[3 - filled], make_mask)) return;
  }
}

void fuse_at(Match match) {
  const Found<MatMul> root = match.root_as<MatMul>();
  if (!root || root->alpha != 1 || !fits_float32(match.dtype(root.input(0)))) return;
  const ValueId weights = take_nan_guard(match, root.input(0));
  const ScaledDotProduct layer{.nan_to_zero = weights != root.input(0)};
  const Found<Softmax> softmax = match.take<Softmax>(weights);
  if (!softmax || softmax->log) return;
  const Shape* shape = match.shape(weights);
  if (softmax->axis != -1 && (shape == nullptr || softmax->axis != rank_of(*shape) - 1)) return;

  const Node* masking = match.producer(softmax.input(0));
  if (as_binary(masking, BinaryOp::kAdd)) {
    match.take(*masking);
    for (const auto& operands : both_orders(*masking)) {
      if (fuse_scores(match, layer, operands.first, [&](Match&) { return operands.second; })) return;
    }
  } else if (masking != nullptr && masking->layer.is<Where>()) {
    fuse_filled(match, layer, *masking);
  } else {
    fuse_scores(match, layer, softmax.input(0), [](Match&) { return kNoValue; });
  }
}

}  // namespace

void fuse_attention(Rewriter& rewriter) { rewriter.sweep(fuse_at); }

}  // namespace infer
