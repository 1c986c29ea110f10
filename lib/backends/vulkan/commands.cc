#include "backends/vulkan/commands.h"

#include <utility>

#include "core/limits.h"

namespace infer::vulkan {
namespace {

constexpr VkPipelineStageFlags kWork = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

void await_work(VkCommandBuffer commands, VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, accesses};
  vkCmdPipelineBarrier(commands, kWork, stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace

Commands::Commands(Device& device) : device_(device) {
  const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .queueFamilyIndex = device.adapter().queue_family};
  pool_ = create(device.handle(), pool, "vkCreateCommandPool", vkCreateCommandPool, vkDestroyCommandPool);
  const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  done_ = create(device.handle(), fence, "vkCreateFence", vkCreateFence, vkDestroyFence);
}

VkCommandBuffer Commands::next() {
  if (open_ == VK_NULL_HANDLE) {
    const VkCommandBufferAllocateInfo one = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_.get(),
                                             VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    check(vkAllocateCommandBuffers(device_.handle(), &one, &open_), "vkAllocateCommandBuffers");
    const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkBeginCommandBuffer(open_, &begin), "vkBeginCommandBuffer");
  }
  await_work(open_, kWork, kReads | kWrites);
  return open_;
}

void Commands::end_submission() {
  if (open_ == VK_NULL_HANDLE) return;
  await_work(open_, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  check(vkEndCommandBuffer(open_), "vkEndCommandBuffer");
  submissions_.push_back(std::exchange(open_, VK_NULL_HANDLE));
}

void Commands::run() {
  const VkFence done = done_.get();
  for (const VkCommandBuffer submission : submissions_) {
    device_.submit(submission, done);
    check(vkWaitForFences(device_.handle(), 1, &done, VK_TRUE, UINT64_MAX), "vkWaitForFences");
    check(vkResetFences(device_.handle(), 1, &done), "vkResetFences");
    check_validation();
    check_deadline();
  }
}

}  // namespace infer::vulkan
