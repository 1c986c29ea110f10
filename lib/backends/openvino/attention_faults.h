#pragma once

#include <openvino/core/model.hpp>

#include "backends/openvino/wiring.h"

namespace infer::openvino {

/// OpenVINO takes any two attentions whose projections are added for two heads of one, whatever their shapes.
void fence_attention_sums(const ov::Model& model, const Marked& is_constant);

/// Whether the CPU device must not generate a kernel for the model's attention. No extra output would stop it.
bool has_unsafe_attention(const ov::Model& model);

}  // namespace infer::openvino
