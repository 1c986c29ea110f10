#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace infer {

/// A buffer that is in use from one point of a plan to another, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Places buffers in one block so that none overlap while in use. Offsets are multiples of `alignment`.
ArenaLayout lay_out_arena(std::span<const Lifetime> buffers, int64_t alignment);

}  // namespace infer
