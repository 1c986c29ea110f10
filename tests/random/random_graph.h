#pragma once

#include <cstdint>
#include <string>

#include "tests/support/graph_builder.h"

namespace infer::test {

/// A small valid float graph with inputs for it, biased towards the patterns that fuse and their near misses: second
/// readers, outputs in the middle, shared weights, odd broadcasts, unknown sizes, an empty batch.
GraphBuilder random_float_graph(uint32_t seed);

/// A few such layers with quantised weights, between calibrated pairs of QuantizeLinear and DequantizeLinear.
GraphBuilder random_quantized_graph(uint32_t seed);

/// A node a line, for a failure's message.
std::string listing(const Graph& graph);

}  // namespace infer::test
