#pragma once

#include <array>
#include <functional>
#include <vector>

#include "backends/vulkan/memory.h"
#include "infer/tensor.h"
#include "kernels/vulkan/parameters.h"
#include "runtime/profile.h"

namespace infer::vulkan {

struct Dispatch {
  VkPipeline pipeline = VK_NULL_HANDLE;
  std::array<int, glsl::kBindings + 1> buffers = {};  ///< By binding, the parameters last; negative if it is unused.
  int64_t workgroups = 0;
  StepRecord record;
};

/// An input's way to the device.
struct Upload {
  size_t input = 0;
  std::function<Tensor(const Tensor&)> convert;  ///< Empty if it goes as it is.
  int buffer = -1;
  int64_t staging_offset = 0;
};

/// An output's way from it.
struct Download {
  DType dtype = DType::kUndefined;
  Shape shape;
  Tensor known;  ///< If defined, the planner has computed it and the device has no part in it.
  int buffer = -1;
  int64_t staging_offset = 0;
};

/// The work for one set of input shapes.
struct Plan {
  std::vector<Region> buffers;  ///< Those without a VkBuffer lie in the arena.
  Memory tables;                ///< The shaders' parameters, and whatever else depends on the shapes.
  std::vector<Upload> uploads;
  std::vector<Dispatch> dispatches;
  std::vector<Download> downloads;  ///< By output.
  int64_t arena_bytes = 0;
  int64_t staging_bytes = 0;
};

}  // namespace infer::vulkan
