#pragma once

#include "importers/onnx/node_import.h"

namespace infer::onnx_import {

/// Holds a node of ai.onnx or ai.onnx.ml to what its rule takes for granted. More inputs or outputs than any version of
/// the operator has are invalid; a form from before opset 7 that meant something else is unavailable.
void check_signature(const NodeImport& node);

}  // namespace infer::onnx_import
