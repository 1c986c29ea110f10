#pragma once

#include <string_view>

#include "runtime/module.h"

namespace infer {

/// Loads a module, for good. Null if this installation does not have it; throws if it has one that cannot be loaded.
const BackendModule* load_module(std::string_view name, std::string_view needs);

}  // namespace infer
