#pragma once

#include <memory>

#include "backends/cpu/plan.h"
#include "runtime/backend.h"

namespace infer::cpu {

std::unique_ptr<Execution> start_execution(const LoweredGraph& lowered);

}  // namespace infer::cpu
