#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace infer {

/// Runs `body` on the calling thread, with up to `threads - 1` others standing by for its parallel_for calls. Within
/// another team it only runs `body`. One team serves a whole run, because opening an OpenMP region takes
/// milliseconds when two of its threads share a core.
void with_threads(int threads, FunctionRef<void()> body);

/// Calls `body(begin, end)` on ranges that together cover 0 to `count`, none but the last shorter than `grain`. Each
/// thread starts on its own share, so that it meets the data it wrote in the previous loop, and then takes what others
/// have left: a late thread delays nobody. Serial outside a team and inside another parallel_for. An exception from
/// `body` reaches the caller.
void parallel_for(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body);

/// The threads that a parallel_for would use here.
int team_size();

/// Which thread of its team this is, counted from 0: an index for scratch memory.
int thread_index();

/// The grain for items that each take about as long as `elements` simple elementwise operations.
constexpr int64_t grain_for(int64_t elements) {
  constexpr int64_t kWorthAThread = 16384;
  return elements >= kWorthAThread ? 1 : kWorthAThread / (elements > 0 ? elements : 1);
}

}  // namespace infer
