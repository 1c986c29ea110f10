#pragma once

#include <openvino/core/model.hpp>

namespace infer::openvino {

/// OpenVINO merges a per-channel operation into the matrix product or reduction before it as if the channels were
/// the last axis. This keeps apart those along any other axis, by appending what they read to the model's outputs.
void add_fusion_fences(ov::Model& model);

}  // namespace infer::openvino
