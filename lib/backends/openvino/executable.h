#pragma once

#include <memory>

#include "backends/openvino/target.h"
#include "runtime/backend.h"

namespace ov {
class Core;
}

namespace infer::openvino {

/// Compiles for the first shapes that it meets, at once if the graph states them. Other shapes share one model with
/// open sizes where the device and the layers allow that, and are else compiled one by one.
std::unique_ptr<Executable> make_executable(Graph graph, ov::Core& core, Target target, std::string backend);

}  // namespace infer::openvino
