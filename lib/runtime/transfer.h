#pragma once

#include <string_view>

namespace infer {

/// The StepRecord::type of the copies between the host and a device, which `infer bench` reports apart from compute.
inline constexpr std::string_view kCopyIn = "CopyIn";
inline constexpr std::string_view kCopyOut = "CopyOut";

}  // namespace infer
