#pragma once

#include <openvino/core/model.hpp>

#include "backends/openvino/wiring.h"

namespace infer::openvino {

/// Keeps convolutions from what OpenVINO would wrongly merge into them, or move past them.
void fence_convolutions(ov::Model& model, const Marked& is_constant);

}  // namespace infer::openvino
