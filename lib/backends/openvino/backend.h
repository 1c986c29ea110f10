#pragma once

#include <memory>

#include "backends/openvino/target.h"
#include "runtime/backend.h"

namespace infer::openvino {

/// What the options' device can do.
Target target_for(const SessionOptions& options);

/// `name` is "ov" or "npu".
std::unique_ptr<Backend> open_backend(const Target& target, const std::string& name);

}  // namespace infer::openvino
