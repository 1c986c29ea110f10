#include "backends/openvino/fusion_fences.h"

#include <algorithm>
#include <openvino/op/fake_quantize.hpp>
#include <openvino/op/matmul.hpp>
#include <openvino/op/util/arithmetic_reductions_keep_dims.hpp>
#include <unordered_set>
#include <utility>

#include "backends/openvino/ops.h"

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

void fence(ov::Model& model, const Wire& wire) { model.add_results({std::make_shared<op::v0::Result>(wire)}); }

/// OpenVINO merges a per-channel operation into the matrix product or reduction before it as if the channels were
/// the last axis.
void fence_channels(ov::Model& model) {
  std::unordered_set<const ov::Node*> constants;
  std::unordered_set<const ov::Node*> merged;
  const auto is_constant = [&](const Wire& wire) { return constants.contains(wire.get_node()); };
  const auto is_merged = [&](const Wire& wire) { return merged.contains(wire.get_node()); };
  const auto is_across = [&](const Wire& wire) {
    return is_constant(wire) && crosses_columns(wire.get_partial_shape());
  };
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    const ov::OutputVector inputs = operation->input_values();
    const auto host = std::ranges::find_if(inputs, is_merged);
    if (!ov::is_type<op::v0::Parameter>(operation) && std::ranges::all_of(inputs, is_constant)) {
      constants.insert(operation.get());
    } else if (mistakes_channels(*operation)) {
      merged.insert(operation.get());
    } else if (host != inputs.end() && host->get_partial_shape() == operation->get_output_partial_shape(0)) {
      if (std::ranges::any_of(inputs, is_across)) {
        fence(model, *host);
      } else if (std::ranges::count_if(inputs, is_constant) + 1 == std::ssize(inputs)) {
        merged.insert(operation.get());
      }
    }
  }
}

/// With AVX-512, OpenVINO generates one kernel for a chain of integer products of a few rows, and that can be wrong.
void fence_short_products(ov::Model& model) {
  constexpr int64_t kMostRows = 8;
  bool after_levels = false;
  bool after_product = false;
  for (const std::shared_ptr<ov::Node>& operation : model.get_ordered_ops()) {
    after_levels |= ov::is_type<op::v0::FakeQuantize>(operation);
    if (!after_levels || !ov::is_type<op::v0::MatMul>(operation)) continue;
    const ov::PartialShape& shape = operation->get_output_partial_shape(0);
    if (shape.is_dynamic() || shape.size() != 2 || shape[0].get_length() > kMostRows) continue;
    if (std::exchange(after_product, true)) fence(model, operation->input_value(0));
  }
}

}  // namespace

void add_fusion_fences(ov::Model& model) {
  fence_channels(model);
  fence_short_products(model);
}

}  // namespace infer::openvino
