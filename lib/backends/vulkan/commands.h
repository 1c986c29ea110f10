#pragma once

#include <vector>

#include "backends/vulkan/device.h"

namespace infer::vulkan {

/// Command buffers that are recorded once and then run any number of times, one after another.
class Commands {
 public:
  explicit Commands(Device& device);

  /// Where to record. Everything that was recorded before is complete and visible when the next command starts.
  VkCommandBuffer next();
  /// Ends a submission. Each run must follow one of these.
  void end_submission();

  /// Returns once the host can read the results. The deadline is checked between submissions.
  void run();

 private:
  Device& device_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> done_;
  std::vector<VkCommandBuffer> submissions_;
  VkCommandBuffer open_ = VK_NULL_HANDLE;
};

}  // namespace infer::vulkan
