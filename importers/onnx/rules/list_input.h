#pragma once

#include "importers/onnx/node_import.h"

namespace infer::onnx_import {

inline ValueId constant_list(NodeImport& node, const std::vector<int64_t>& values) {
  return node.constant(Tensor::of({std::ssize(values)}, values));
}

/// A list of integers that older opsets give as an attribute, and newer ones as an input. kNoValue if there is neither.
inline ValueId list_input(NodeImport& node, std::string_view attribute, size_t index) {
  return node.has(attribute) ? constant_list(node, node.integers(attribute)) : node.optional_input(index);
}

}  // namespace infer::onnx_import
