#pragma once

#include <vector>

#include "backends/cpu/planner.h"
#include "layers/epilogue.h"

// An epilogue's scale goes into the packed weights, and its shift into the bias.
namespace infer::cpu {

/// `factor` times the epilogue's scale of each channel; empty if all are 1.
std::vector<float> channel_scales(const Epilogue& epilogue, float factor, int64_t channels);

/// factor * bias * scale + shift for each channel, where the bias is input `index`, of one element or one for each
/// channel, or is missing. No view if there is nothing to add.
View folded_bias(Planner& planner, const Epilogue& epilogue, size_t index, float factor, int64_t channels);

}  // namespace infer::cpu
