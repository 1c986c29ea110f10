#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "infer/dtype.h"

namespace infer {

/// One step of one run. A node may take several steps, or none.
struct StepRecord {
  std::string node;
  std::string type;
  std::vector<std::string> origins;
  std::string backend;
  std::string kernel;
  DType precision = DType::kUndefined;
  double operations = 0;      ///< The layer's own count, given once for each node; a kernel may do fewer.
  double bytes = 0;           ///< Of its inputs, weights and outputs, likewise.
  std::string layout;         ///< Of the node's first output.
  int64_t arena_offset = -1;  ///< Likewise; -1 if that lies outside the arena.
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
};

using Profile = std::vector<StepRecord>;

/// The StepRecord::type of the copies between the host and a device, which `infer bench` reports apart from compute.
inline constexpr std::string_view kCopyIn = "CopyIn";
inline constexpr std::string_view kCopyOut = "CopyOut";

}  // namespace infer
