#pragma once

#include <openvino/core/model.hpp>

namespace infer::openvino {

/// Keeps apart the operations that OpenVINO would merge wrongly, mostly by appending what lies between them to the
/// outputs.
void add_fusion_fences(ov::Model& model);

}  // namespace infer::openvino
