#pragma once

#include <vector>

#include "api/internals.h"
#include "runtime/partition.h"

namespace infer {

/// The optional inputs that `options` overrides, in its order.
std::vector<Port> overridden_ports(const Model& model, const SessionOptions& options);

std::vector<Placement> placements_of(const Partition& parts, const std::string& accelerator);

}  // namespace infer
