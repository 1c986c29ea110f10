#pragma once

#include <cstdint>

namespace infer {

/// The cores that this process's affinity and cgroup quota allow.
int usable_cores();

/// The bytes of memory that the machine has, or the cgroup's limit if that is less.
uint64_t usable_memory();

}  // namespace infer
