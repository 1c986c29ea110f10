#pragma once

#include "backends/cpu/planner.h"

namespace infer::cpu {

/// The node's kernel, or an empty one.
Kernel lower(const Lowering& lowering);

// One family for each file in lower/.
KernelRules activation_kernels();

}  // namespace infer::cpu
