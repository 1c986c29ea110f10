#pragma once

#include "backends/vulkan/commands.h"
#include "backends/vulkan/plan.h"

namespace infer::vulkan {

/// The memory that an execution's plans take turns in.
struct Workspace {
  Memory arena;
  Memory staging;
};

/// A plan as commands, from the staged inputs to the staged outputs. The plan and the workspace must outlive its runs.
class Recording {
 public:
  Recording(Device& device, const Plan& plan, const Workspace& workspace, bool is_timed);

  void run() { commands_.run(); }
  /// Only if it is timed. Adds a record for each step.
  void run(Profile& profile);

 private:
  VkDescriptorBufferInfo locate(int buffer) const;
  void copy_in();
  void dispatch(const Dispatch& work);
  void copy_out();
  void mark_time();

  Device& device_;
  const Plan& plan_;
  const Workspace& workspace_;
  Owned<VkDescriptorPool> descriptors_;
  Owned<VkQueryPool> times_;
  uint32_t marks_ = 0;
  Commands commands_;
};

}  // namespace infer::vulkan
