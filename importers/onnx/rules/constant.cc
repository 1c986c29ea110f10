#include <array>

#include "importers/onnx/rules.h"
#include "importers/onnx/rules/list_attribute.h"
#include "layers/identity.h"

namespace infer::onnx_import {
namespace {

Tensor constant_value(const NodeImport& node) {
  if (node.has("sparse_value")) return node.tensor("sparse_value");
  if (node.has("value_float")) return Tensor::of<float>({}, {node.real("value_float")});
  if (node.has("value_floats")) return vector_of(node.reals("value_floats"));
  if (node.has("value_int")) return Tensor::of<int64_t>({}, {node.integer("value_int")});
  if (node.has("value_ints")) return vector_of(node.integers("value_ints"));
  if (node.has("value_string")) return Tensor::of<std::string>({}, {node.text("value_string")});
  if (node.has("value_strings")) return vector_of(node.texts("value_strings"));
  return node.tensor("value");
}

constexpr auto kRules = std::to_array<ImportRule>({
    {"Constant", "any", [](NodeImport& node) { node.set_output(0, node.constant(constant_value(node))); }},
    {"Identity", "any", [](NodeImport& node) { node.emit(Identity{}); }},
});

}  // namespace

ImportRules constant_rules() { return kRules; }

}  // namespace infer::onnx_import
