#pragma once

#include "graph/graph.h"
#include "kernels/cpu/isa.h"

namespace infer::cpu {

/// Makes the layers on float16 and bfloat16 compute in float32, which is what the kernels have. Results are only
/// rounded where the graph's outputs, or a layer whose meaning depends on the type, need them narrow.
void widen_floats(Graph& graph, Isa isa);

}  // namespace infer::cpu
