#include "backends/vulkan/weights.h"

#include <algorithm>

#include "core/limits.h"
#include "core/shape.h"

namespace infer::vulkan {

Region Weights::get(Key key, FunctionRef<Tensor()> make) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = regions_.find(key); found != regions_.end()) return found->second;
  const Tensor contents = make();
  const Region region = allocate(static_cast<int64_t>(contents.byte_size()));
  upload(device_, {contents.bytes(), contents.byte_size()}, region);
  return regions_[key] = region;
}

// A driver may allow only 4096 allocations, so constants share blocks, which grow with the model.
Region Weights::allocate(int64_t bytes) {
  constexpr int64_t kSmallestBlock = 256 << 10;
  constexpr int64_t kLargestBlock = 64 << 20;
  const int64_t room = round_up(std::max<int64_t>(bytes, 1), device_.alignment());
  if (blocks_.empty() || used_ + room > blocks_.back().bytes()) {
    const int64_t size = std::max(room, std::clamp(total_ / 2, kSmallestBlock, kLargestBlock));
    check_memory(total_ + room, "the copy of the weights on the device");
    blocks_.emplace_back(device_, size, Memory::Use::kShaders);
    total_ += size;
    used_ = 0;
  }
  used_ += room;
  return {blocks_.back().buffer(), used_ - room, bytes};
}

}  // namespace infer::vulkan
