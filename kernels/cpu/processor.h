#pragma once

#include <cstdint>
#include <string>

namespace infer::cpu {

std::string processor_name();

/// The bytes of one core's level 2 cache.
int64_t l2_cache_bytes();

}  // namespace infer::cpu
