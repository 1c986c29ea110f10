#include "backends/vulkan/device.h"

#include <algorithm>
#include <array>

#include "kernels/vulkan/parameters.h"
#include "kernels/vulkan/shaders.h"

namespace infer::vulkan {
namespace {

VkDevice create_device(const Adapter& adapter) {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = adapter.queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dot = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
      .shaderIntegerDotProduct = VK_TRUE};
  const VkPhysicalDeviceVulkan12Features features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                     .pNext = adapter.has_integer_dot_product ? &dot : nullptr,
                                                     .storageBuffer8BitAccess = VK_TRUE,
                                                     .scalarBlockLayout = VK_TRUE};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &features,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = static_cast<uint32_t>(adapter.extensions.size()),
                                   .ppEnabledExtensionNames = adapter.extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  check(vkCreateDevice(adapter.handle, &info, nullptr, &device), "vkCreateDevice");
  return device;
}

Owned<VkDescriptorSetLayout> create_set_layout(VkDevice device) {
  std::array<VkDescriptorSetLayoutBinding, glsl::kBindings + 1> bindings;
  for (uint32_t index = 0; index < bindings.size(); ++index) {
    bindings[index] = {index, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  bindings.back().descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
  const VkDescriptorSetLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                .bindingCount = bindings.size(),
                                                .pBindings = bindings.data()};
  return create(device, info, "vkCreateDescriptorSetLayout", vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout);
}

Owned<VkPipelineLayout> create_pipeline_layout(VkDevice device, VkDescriptorSetLayout set) {
  const VkPipelineLayoutCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set};
  return create(device, info, "vkCreatePipelineLayout", vkCreatePipelineLayout, vkDestroyPipelineLayout);
}

}  // namespace

Device& Device::of(const Adapter& adapter) {
  static std::mutex mutex;
  static auto& devices = *new std::map<VkPhysicalDevice, Device*>;
  const std::scoped_lock lock(mutex);
  Device*& device = devices[adapter.handle];
  if (device == nullptr) device = new Device(adapter);
  return *device;
}

Device::Device(const Adapter& adapter)
    : adapter_(adapter),
      handle_(create_device(adapter)),
      set_layout_(create_set_layout(handle_)),
      pipeline_layout_(create_pipeline_layout(handle_, set_layout_.get())) {
  vkGetDeviceQueue(handle_, adapter.queue_family, 0, &queue_);
}

int64_t Device::alignment() const {
  const VkPhysicalDeviceLimits& limits = adapter_.limits;
  return std::max<int64_t>(64,
                           std::max(limits.minStorageBufferOffsetAlignment, limits.minUniformBufferOffsetAlignment));
}

int64_t Device::largest_binding() const {
  // Shaders count in int, and a grid may overshoot by a row of workgroups.
  constexpr int64_t kCountable = (int64_t{1} << 31) - (int64_t{1} << 25);
  return std::min<int64_t>(adapter_.limits.maxStorageBufferRange, kCountable);
}

VkPipeline Device::pipeline(std::string_view shader, const std::vector<int32_t>& constants) {
  const std::scoped_lock lock(pipelines_mutex_);
  Owned<VkPipeline>& pipeline = pipelines_[{std::string(shader), constants}];
  if (!pipeline) pipeline = compile(shader, constants);
  check_validation();
  return pipeline.get();
}

Owned<VkPipeline> Device::compile(std::string_view shader, const std::vector<int32_t>& constants) const {
  const std::span<const uint32_t> code = spirv_of(shader);
  const VkShaderModuleCreateInfo source = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = code.size_bytes(), .pCode = code.data()};
  const auto module = create(handle_, source, "vkCreateShaderModule", vkCreateShaderModule, vkDestroyShaderModule);
  std::vector<VkSpecializationMapEntry> entries(constants.size());
  for (uint32_t id = 0; id < entries.size(); ++id) entries[id] = {id, id * uint32_t{sizeof(int32_t)}, sizeof(int32_t)};
  const VkSpecializationInfo specialization = {static_cast<uint32_t>(entries.size()), entries.data(),
                                               constants.size() * sizeof(int32_t), constants.data()};
  const VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                            .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                      .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                      .module = module.get(),
                                                      .pName = "main",
                                                      .pSpecializationInfo = &specialization},
                                            .layout = pipeline_layout()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(vkCreateComputePipelines(handle_, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline), "vkCreateComputePipelines");
  return {pipeline, {handle_, vkDestroyPipeline}};
}

void Device::submit(VkCommandBuffer commands, VkFence done) {
  const VkSubmitInfo info = {
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  const std::scoped_lock lock(queue_mutex_);
  check(vkQueueSubmit(queue_, 1, &info, done), "vkQueueSubmit");
}

}  // namespace infer::vulkan
