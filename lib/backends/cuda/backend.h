#pragma once

#include "runtime/backend.h"

namespace infer::cuda {

/// Such as "0: NVIDIA H100 PCIe". If there are none, throws an error that says what to install.
std::vector<std::string> device_names();

/// `options.device` is one of those names.
std::unique_ptr<Backend> open_backend(const SessionOptions& options);

}  // namespace infer::cuda
