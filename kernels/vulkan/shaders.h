#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace infer::vulkan {

/// The SPIR-V of this folder's NAME.comp, which the build compiles; empty if there is no such file.
std::span<const uint32_t> spirv_of(std::string_view name);

}  // namespace infer::vulkan
