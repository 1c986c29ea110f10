#pragma once

#include <cstdint>

#include "core/function_ref.h"
#include "tests/support/harness.h"

namespace infer::test {

/// A small valid float graph with inputs for it, biased towards the patterns that fuse and their near misses: second
/// readers, outputs in the middle, shared weights, odd broadcasts, unknown sizes, an empty batch.
GraphBuilder random_float_graph(uint32_t seed);

/// Gives `check` that many float graphs, and as many quantised ones, each with its tolerance. A failure prints the seed
/// and the graph. INFER_RANDOM_GRAPHS overrides the count, and INFER_RANDOM_SEED sets the first seed.
void for_random_graphs(uint32_t count, FunctionRef<void(const GraphBuilder&, Tolerance)> check);

}  // namespace infer::test
