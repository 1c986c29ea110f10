#include "backends/vulkan/memory.h"

#include <algorithm>
#include <cstring>

#include "backends/vulkan/commands.h"
#include "core/fail.h"

namespace infer::vulkan {
namespace {

// Drivers list the fastest type first among those that have the same properties.
uint32_t choose_type(const Adapter& adapter, uint32_t allowed, Memory::Use use) {
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const bool stages = use == Memory::Use::kStaging;
  const VkMemoryPropertyFlags needed = stages ? kMappable : 0;
  const VkMemoryPropertyFlags fast = stages ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  for (const VkMemoryPropertyFlags wanted : {needed | fast, needed}) {
    for (uint32_t type = 0; type < adapter.memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (adapter.memory.memoryTypes[type].propertyFlags & wanted) == wanted)
        return type;
    }
  }
  fail(ErrorKind::kFailure, "vulkan: the device has no memory for buffers");
}

}  // namespace

Memory::Memory(const Device& device, int64_t bytes, Use use) : bytes_(std::max(bytes, device.alignment())) {
  VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = static_cast<VkDeviceSize>(bytes_),
                               .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (use == Use::kShaders) buffer.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
  if (bytes_ > device.adapter().largest_allocation) {
    fail(ErrorKind::kUnavailable, "vulkan: {} MiB are needed in one piece, and the device gives at most {}",
         bytes_ >> 20, device.adapter().largest_allocation >> 20);
  }
  buffer_ = create(device.handle(), buffer, "vkCreateBuffer", vkCreateBuffer, vkDestroyBuffer);
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(device.handle(), buffer_.get(), &needs);
  const VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                           choose_type(device.adapter(), needs.memoryTypeBits, use)};
  allocation_ = create(device.handle(), allocation, "vkAllocateMemory", vkAllocateMemory, vkFreeMemory);
  check(vkBindBufferMemory(device.handle(), buffer_.get(), allocation_.get(), 0), "vkBindBufferMemory");
  if (use != Use::kStaging) return;
  void* address = nullptr;
  check(vkMapMemory(device.handle(), allocation_.get(), 0, VK_WHOLE_SIZE, 0, &address), "vkMapMemory");
  mapped_ = static_cast<std::byte*>(address);
}

void upload(Device& device, std::span<const std::byte> bytes, const Region& target) {
  constexpr size_t kPiece = 16 << 20;
  const Memory staging(device, std::min(bytes.size(), kPiece), Memory::Use::kStaging);
  for (size_t first = 0; first < bytes.size(); first += kPiece) {
    const VkBufferCopy piece = {0, target.offset + first, std::min(kPiece, bytes.size() - first)};
    std::memcpy(staging.mapped(), &bytes[first], piece.size);
    Commands commands(device);
    vkCmdCopyBuffer(commands.next(), staging.buffer(), target.buffer, 1, &piece);
    commands.end_submission();
    commands.run();
  }
}

}  // namespace infer::vulkan
