#pragma once

#include <vector>

#include "graph/graph.h"
#include "infer/model.h"

namespace infer {

/// Ports for values of a graph, as far as their facts go.
std::vector<Port> ports_of(const Graph& graph, const std::vector<ValueId>& ids);

/// Refuses a value that does not have the port's kind, type and fixed sizes.
void check_input(const Port& port, const Value& value);

}  // namespace infer
