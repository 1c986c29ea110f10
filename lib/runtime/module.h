#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/backend.h"

namespace infer {

/// What a backend's shared library offers. It is loaded on demand, so that infer starts without the vendors' libraries.
struct BackendModule {
  /// First, so that it can be read whatever else has changed.
  const char* build_id;
  /// The names that --device takes for a backend ("ov" or "npu", say), the default first. If there are none, throws an
  /// error of kind kUnavailable that says why and what to install.
  std::vector<std::string> (*devices)(const std::string& backend);
  /// `options.device` is one of those names, and `options.threads` is positive.
  std::unique_ptr<Backend> (*open)(const SessionOptions& options);
};

/// Changes with any header that a module and the program share.
const char* build_id();

}  // namespace infer

/// A module's one exported function.
extern "C" __attribute__((visibility("default"))) const infer::BackendModule* infer_backend_module();
