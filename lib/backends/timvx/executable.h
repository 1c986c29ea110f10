#pragma once

#include <memory>

#include "runtime/backend.h"

namespace infer::timvx {

/// Compiles a network for each set of input shapes, when it first meets them.
std::unique_ptr<Executable> make_executable(Graph graph);

}  // namespace infer::timvx
