#include "layers/loss.h"

#include <array>

#include "importers/onnx/rules.h"
#include "layers/softmax.h"

namespace infer::onnx_import {
namespace {

ValueId add_loss(NodeImport& node, ValueId log_probabilities) {
  using Reduction = NegativeLogLikelihoodLoss::Reduction;
  NegativeLogLikelihoodLoss loss{
      .reduction = node.choice<Reduction>(
          "reduction", {{"mean", Reduction::kMean}, {"sum", Reduction::kSum}, {"none", Reduction::kNone}})};
  if (node.has("ignore_index")) loss.ignore_index = node.integer("ignore_index");
  return node.add(loss, {log_probabilities, node.input(1), node.optional_input(2)});
}

void import_negative_log_likelihood(NodeImport& node) { node.set_output(0, add_loss(node, node.input(0))); }

void import_softmax_cross_entropy(NodeImport& node) {
  const ValueId log_probabilities = node.add(Softmax{.axis = 1, .log = true}, {node.input(0)});
  node.set_output(0, add_loss(node, log_probabilities));
  node.set_output(1, log_probabilities);
}

constexpr auto kRules = std::to_array<ImportRule>({
    {"NegativeLogLikelihoodLoss", "floats", import_negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", "floats", import_softmax_cross_entropy},
});

}  // namespace

ImportRules loss_rules() { return kRules; }

}  // namespace infer::onnx_import
