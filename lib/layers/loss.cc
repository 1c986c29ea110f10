#include "layers/loss.h"

#include <array>
#include <numeric>

#include "layers/operand_checks.h"

namespace infer {

void NegativeLogLikelihoodLoss::infer_shapes(Inference& node) const {
  require_floats(node, kLogProbabilities, "the input");
  require_integers(node, kTargets, "the target");
  node.require_same_dtype({kLogProbabilities, kWeights});
  Shape shape = node.shape(kLogProbabilities);
  require(shape.size() >= 2, "expected an input [N, C, ...], found {}", show(shape));
  require_shape(node, kWeights, "the weight", {shape[1]});
  shape.erase(shape.begin() + 1);
  require_shape(node, kTargets, "the target", shape);
  node.set_shape(0, reduction == Reduction::kNone ? shape : Shape());
}

void NegativeLogLikelihoodLoss::evaluate(Evaluation& node) const {
  const auto [batch, classes, inner] = split_at(node.shape(kLogProbabilities), 1);
  const std::vector<double> x = node.read<double>(kLogProbabilities);
  const std::vector<int64_t> targets = node.read<int64_t>(kTargets);
  const std::vector<double> weights = node.has_input(kWeights) ? node.read<double>(kWeights) : std::vector<double>();
  std::vector<double> losses(targets.size());
  double total_weight = 0;
  for (int64_t i = 0; i < std::ssize(targets); ++i) {
    const int64_t target = targets[i];
    if (target == ignore_index) continue;
    require(target >= 0 && target < classes, "a target must lie between 0 and {}, but is {}", classes - 1, target);
    const double weight = weights.empty() ? 1 : weights[target];
    losses[i] = -weight * x[(i / inner * classes + target) * inner + i % inner];
    total_weight += weight;
  }
  if (reduction == Reduction::kNone) return node.write(0, losses);
  const double sum = std::accumulate(losses.begin(), losses.end(), 0.0);
  node.write(0, std::vector{reduction == Reduction::kMean ? sum / total_weight : sum});
}

void NegativeLogLikelihoodLoss::describe(Params& params) const {
  params.add("reduction", std::array{"mean", "sum", "none"}[static_cast<size_t>(reduction)]);
  if (ignore_index) params.add("ignore_index", *ignore_index);
}

}  // namespace infer
