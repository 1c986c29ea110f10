#pragma once

#include "graph/graph.h"

namespace infer::cuda {

/// What is worth doing to a graph only for a GPU: evaluates the nodes that read only constants, such as the
/// dequantisation of a weight, and with `fuse` makes one product of those that share their input, such as Q, K and V.
void rewrite_for_device(Graph& graph, bool fuse);

}  // namespace infer::cuda
