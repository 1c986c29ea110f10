#pragma once

#include "passes/rewriter.h"

namespace infer {

inline constexpr std::string_view kBlockedWeightsPass = "blocked-weights";

/// Makes layers that only cpu runs.
void group_blocked_weights(Rewriter& rewriter);

}  // namespace infer
