#pragma once

#include <string_view>
#include <vector>

#include "runtime/backend.h"

// What those who drive or implement an Execution share.
namespace infer {

/// Runs on values as callers have them, copying any that is unaligned. Allocates nothing otherwise, unless they are
/// very many.
void run_on_values(Execution& execution, const std::vector<Value>& inputs, std::vector<Value>& outputs,
                   const RunContext& context);

/// A record of a node's step, but for its cost, its layout and its times.
StepRecord record_of(const Graph& graph, const Node& node, std::string_view backend, std::string_view kernel);

/// Sets a record's operations and bytes from the concrete facts of its node.
void add_cost(StepRecord& record, const Node& node, const Inference& facts);

}  // namespace infer
