#pragma once

#include <cstddef>
#include <span>

#include "backends/vulkan/device.h"

namespace infer::vulkan {

/// Bytes of a buffer.
struct Region {
  VkBuffer buffer = VK_NULL_HANDLE;
  int64_t offset = 0;
  int64_t bytes = 0;
};

/// A buffer with an allocation of its own.
class Memory {
 public:
  enum class Use : uint8_t { kShaders, kStaging };

  Memory() = default;
  Memory(const Device& device, int64_t bytes, Use use);

  int64_t bytes() const { return bytes_; }
  VkBuffer buffer() const { return buffer_.get(); }
  /// Only for staging. What either side writes needs no flush.
  std::byte* mapped() const { return mapped_; }

 private:
  int64_t bytes_ = 0;
  Owned<VkDeviceMemory> allocation_;
  Owned<VkBuffer> buffer_;
  std::byte* mapped_ = nullptr;
};

/// Copies to the start of `target`, and waits for that.
void upload(Device& device, std::span<const std::byte> bytes, const Region& target);

}  // namespace infer::vulkan
