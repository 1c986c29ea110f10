#pragma once

#include "backends/cpu/planner.h"

namespace infer::cpu {

inline bool moves_as_bytes(DType dtype) { return dtype != DType::kString && bits(dtype) >= 8; }

/// The rule of a layer that kPlan plans for every type that moves as bytes.
template <class L, bool (*kPlan)(const L&, Planner&)>
constexpr KernelRule moving() {
  return {L::kType, [](const Lowering& lowering) -> Kernel {
            if (!moves_as_bytes(lowering.output_dtype(0))) return {};
            return [&layer = lowering.layer<L>()](Planner& planner) { return kPlan(layer, planner); };
          }};
}

}  // namespace infer::cpu
