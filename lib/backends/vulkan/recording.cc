#include "backends/vulkan/recording.h"

#include <algorithm>

#include "core/fail.h"
#include "core/shape.h"
#include "runtime/profile.h"

namespace infer::vulkan {
namespace {

Owned<VkDescriptorPool> create_descriptors(const Device& device, uint32_t sets) {
  const std::array<VkDescriptorPoolSize, 2> sizes = {
      {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sets * glsl::kBindings}, {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, sets}}};
  const VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                           .maxSets = sets,
                                           .poolSizeCount = sizes.size(),
                                           .pPoolSizes = sizes.data()};
  return create(device.handle(), info, "vkCreateDescriptorPool", vkCreateDescriptorPool, vkDestroyDescriptorPool);
}

Owned<VkQueryPool> create_timestamps(const Device& device, uint32_t count) {
  if (device.adapter().timestamp_bits == 0) fail(ErrorKind::kUnavailable, "vulkan: the device cannot time its steps");
  const VkQueryPoolCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = count};
  return create(device.handle(), info, "vkCreateQueryPool", vkCreateQueryPool, vkDestroyQueryPool);
}

// A submission cannot be interrupted, and a driver resets a GPU over one that takes seconds.
double operations_per_submission(const Adapter& adapter) { return adapter.is_software() ? 2e8 : 2e10; }

StepRecord record_of_copy(std::string_view type) {
  return {.node = std::string(type), .type = std::string(type), .backend = "vulkan", .kernel = "transfer"};
}

}  // namespace

Recording::Recording(Device& device, const Plan& plan, const Workspace& workspace, bool is_timed)
    : device_(device),
      plan_(plan),
      workspace_(workspace),
      descriptors_(create_descriptors(device, std::max<size_t>(plan.dispatches.size(), 1))),
      commands_(device) {
  if (is_timed) {
    const uint32_t marks = plan.dispatches.size() + 3;
    times_ = create_timestamps(device, marks);
    vkCmdResetQueryPool(commands_.next(), times_.get(), 0, marks);
  }
  mark_time();
  copy_in();
  mark_time();
  double operations = 0;
  for (const Dispatch& work : plan.dispatches) {
    if (operations > operations_per_submission(device.adapter())) {
      commands_.end_submission();
      operations = 0;
    }
    operations += work.record.operations;
    dispatch(work);
    mark_time();
  }
  copy_out();
  mark_time();
  commands_.end_submission();
}

// Vulkan allows no empty binding, so a shader is given one that it does not read.
VkDescriptorBufferInfo Recording::locate(int buffer) const {
  if (buffer < 0 || plan_.buffers[buffer].bytes == 0) return {plan_.tables.buffer(), 0, sizeof(int32_t)};
  const Region& region = plan_.buffers[buffer];
  return {region.buffer != VK_NULL_HANDLE ? region.buffer : workspace_.arena.buffer(),
          static_cast<VkDeviceSize>(region.offset), static_cast<VkDeviceSize>(round_up(region.bytes, sizeof(int32_t)))};
}

void Recording::copy_in() {
  const VkCommandBuffer commands = commands_.next();
  for (const Upload& upload : plan_.uploads) {
    if (plan_.buffers[upload.buffer].bytes == 0) continue;
    const VkDescriptorBufferInfo target = locate(upload.buffer);
    const VkBufferCopy copy = {static_cast<VkDeviceSize>(upload.staging_offset), target.offset, target.range};
    vkCmdCopyBuffer(commands, workspace_.staging.buffer(), target.buffer, 1, &copy);
  }
}

void Recording::dispatch(const Dispatch& work) {
  const VkDescriptorSetLayout layout = device_.set_layout();
  const VkDescriptorSetAllocateInfo one = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, descriptors_.get(),
                                           1, &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(vkAllocateDescriptorSets(device_.handle(), &one, &set), "vkAllocateDescriptorSets");
  std::array<VkDescriptorBufferInfo, glsl::kBindings + 1> places;
  std::array<VkWriteDescriptorSet, glsl::kBindings + 1> writes;
  for (uint32_t binding = 0; binding < writes.size(); ++binding) {
    places[binding] = locate(work.buffers[binding]);
    writes[binding] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                       .dstSet = set,
                       .dstBinding = binding,
                       .descriptorCount = 1,
                       .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                       .pBufferInfo = &places[binding]};
  }
  writes.back().descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
  vkUpdateDescriptorSets(device_.handle(), writes.size(), writes.data(), 0, nullptr);

  constexpr int64_t kWidestGrid = 65535;
  const int64_t rows = ceil_div(work.workgroups, kWidestGrid);
  const VkCommandBuffer commands = commands_.next();
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, work.pipeline);
  vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, device_.pipeline_layout(), 0, 1, &set, 0, nullptr);
  vkCmdDispatch(commands, ceil_div(work.workgroups, rows), rows, 1);
}

void Recording::copy_out() {
  const VkCommandBuffer commands = commands_.next();
  for (const Download& download : plan_.downloads) {
    if (download.known.defined()) continue;
    const VkDescriptorBufferInfo source = locate(download.buffer);
    const VkBufferCopy copy = {source.offset, static_cast<VkDeviceSize>(download.staging_offset),
                               byte_count(download.dtype, element_count(download.shape))};
    vkCmdCopyBuffer(commands, source.buffer, workspace_.staging.buffer(), 1, &copy);
  }
}

void Recording::mark_time() {
  if (times_) vkCmdWriteTimestamp(commands_.next(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, times_.get(), marks_++);
}

void Recording::run(Profile& profile) {
  auto now = std::chrono::steady_clock::now();
  run();
  std::vector<uint64_t> ticks(marks_);
  check(vkGetQueryPoolResults(device_.handle(), times_.get(), 0, marks_, marks_ * sizeof(uint64_t), ticks.data(),
                              sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "vkGetQueryPoolResults");
  const Adapter& adapter = device_.adapter();
  size_t mark = 0;
  const auto add = [&](StepRecord record) {
    const uint64_t elapsed = (ticks[mark + 1] - ticks[mark]) & (UINT64_MAX >> (64 - adapter.timestamp_bits));
    ++mark;
    record.start = now;
    now += std::chrono::nanoseconds(static_cast<int64_t>(elapsed * double{adapter.limits.timestampPeriod}));
    record.end = now;
    profile.push_back(std::move(record));
  };
  add(record_of_copy(kCopyIn));
  for (const Dispatch& work : plan_.dispatches) add(work.record);
  add(record_of_copy(kCopyOut));
}

}  // namespace infer::vulkan
