#include "backends/cpu/packed_weights.h"

#include <utility>

#include "core/file.h"
#include "core/memory.h"

namespace infer::cpu {
namespace {

// Smaller weights are not worth a huge page, nor packing twice.
constexpr int64_t kSmallBytes = 32 << 10;

// Weights lie one after another in huge pages. A run then streams through them without missing the TLB, and a kernel
// that prefetches past its own last panel fetches the next layer's first.
std::shared_ptr<std::byte> allocate_in_sequence(int64_t bytes) {
  constexpr int64_t kBlockBytes = 64 << 20;
  thread_local std::weak_ptr<std::byte> open_block;
  thread_local int64_t used = 0;
  if (bytes < kSmallBytes || bytes > kBlockBytes / 2) return allocate(bytes);
  check_memory(bytes, "a layer's weights");
  std::shared_ptr<std::byte> block = open_block.lock();
  if (!block || used + bytes > kBlockBytes) {
    open_block = block = reserve_huge_pages(kBlockBytes);
    used = 0;
  }
  return {block, block.get() + std::exchange(used, used + round_up(bytes, kAlignment))};
}

}  // namespace

Weights PackedWeights::use_in(Planner& planner) {
  if (planner.target().workload == Workload::kManyRuns || bytes_ < kSmallBytes) {
    return [packed = kept()](const Memory&) { return packed; };
  }
  return [this, room = planner.scratch(DType::kUint8, {bytes_})](const Memory& memory) -> const std::byte* {
    if (used_.exchange(true)) return kept();
    pack_into(memory.at<std::byte>(room));
    return memory.at<std::byte>(room);
  };
}

const std::byte* PackedWeights::kept() {
  std::call_once(once_, [&] {
    kept_ = allocate_in_sequence(bytes_);
    pack_into(kept_.get());
  });
  return kept_.get();
}

void PackedWeights::pack_into(std::byte* packed) const {
  pack_(source_.bytes(), packed);
  if (bytes_ >= kSmallBytes) release_pages(source_);
}

}  // namespace infer::cpu
