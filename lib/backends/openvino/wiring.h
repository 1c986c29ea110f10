#pragma once

#include <algorithm>
#include <functional>
#include <openvino/core/model.hpp>
#include <openvino/op/util/convolution_base.hpp>
#include <unordered_set>

#include "backends/openvino/ops.h"

// Reads a finished OpenVINO model, and keeps its operations apart.
namespace infer::openvino {

using Convolution = op::util::ConvolutionBase;

/// A set of operations, asked about by their results.
class Marked {
 public:
  void add(const ov::Node& operation) { operations_.insert(&operation); }
  bool operator()(const Wire& wire) const { return operations_.contains(wire.get_node()); }
  bool feeds(const ov::Node& reader) const { return std::ranges::any_of(reader.input_values(), std::cref(*this)); }

 private:
  std::unordered_set<const ov::Node*> operations_;
};

/// What depends on no input.
Marked find_constants(const ov::Model& model);
int64_t count_variable_inputs(const ov::Node& operation, const Marked& is_constant);

bool is_shift(const ov::Node& operation);
bool is_factor(const ov::Node& operation);
/// A matrix product or a convolution.
bool is_product(const ov::Node& operation);

/// Appends it to the outputs.
void fence(ov::Model& model, const Wire& wire);
/// Puts an operation that changes nothing before the reader. For where an output would not do, being one more reader.
void separate(const ov::Input<ov::Node>& reader);

}  // namespace infer::openvino
