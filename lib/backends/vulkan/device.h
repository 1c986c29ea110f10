#pragma once

#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "backends/vulkan/instance.h"

namespace infer::vulkan {

/// An opened adapter, with its one queue and the pipelines compiled so far. Any thread may use it.
class Device {
 public:
  /// Stays open until the process ends, so that all sessions share its pipelines.
  static Device& of(const Adapter& adapter);

  const Adapter& adapter() const { return adapter_; }
  VkDevice handle() const { return handle_; }

  /// Offsets of bindings must be multiples of this.
  int64_t alignment() const;
  /// The most bytes that a shader can address in one tensor.
  int64_t largest_binding() const;

  /// All shaders have one layout; see kernels/vulkan/parameters.h.
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
  VkPipelineLayout pipeline_layout() const { return pipeline_layout_.get(); }

  /// A shader of kernels/vulkan under specialisation constants, which are numbered from 0.
  VkPipeline pipeline(std::string_view shader, const std::vector<int32_t>& constants);

  void submit(VkCommandBuffer commands, VkFence done);

 private:
  explicit Device(const Adapter& adapter);

  Owned<VkPipeline> compile(std::string_view shader, const std::vector<int32_t>& constants) const;

  const Adapter& adapter_;
  VkDevice handle_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> pipeline_layout_;
  std::mutex queue_mutex_;
  VkQueue queue_ = VK_NULL_HANDLE;
  std::mutex pipelines_mutex_;
  std::map<std::pair<std::string, std::vector<int32_t>>, Owned<VkPipeline>> pipelines_;
};

}  // namespace infer::vulkan
