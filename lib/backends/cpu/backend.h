#pragma once

#include <memory>

#include "runtime/backend.h"

namespace infer::cpu {

/// `options.threads` must be positive.
std::unique_ptr<Backend> open_backend(const SessionOptions& options);

}  // namespace infer::cpu
