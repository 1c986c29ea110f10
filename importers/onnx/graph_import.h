#pragma once

#include "importers/onnx/import.h"
#include "importers/onnx/scope.h"

namespace infer::onnx_import {

/// All of a parsed file.
ImportedModel import_model(ModelFile& file);

/// What a declaration says of a value.
Fact declared_fact(const onnx::TypeProto& type);

/// Defines a graph's initializers, as constants.
void import_initializers(const onnx::GraphProto& proto, Scope& scope);

/// Adds a graph's nodes to the scope's target, and gives its outputs. Its inputs and initializers are defined already.
std::vector<ValueId> import_graph_nodes(const onnx::GraphProto& proto, Scope& scope);

}  // namespace infer::onnx_import
