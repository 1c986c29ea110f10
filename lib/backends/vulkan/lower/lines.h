#pragma once

#include "backends/vulkan/lower/elements.h"

namespace infer::vulkan {

/// Launches a shader of lines.glsl, whose first operand is dense. It goes `passes` times over each line.
template <class Parameters>
void launch_on_lines(Planner& planner, Launch work, const AxisSplit& split, int passes, Parameters parameters) {
  const int64_t count = split.outer * split.inner;
  // Where lines lie side by side and are many, a thread for each already reads memory in order.
  const bool alone = split.length <= 16 || (split.inner > 1 && count >= 4096 && split.length <= 4096);
  const int team = alone ? 1 : split.length <= 1024 ? 32 : glsl::kWorkgroup;
  parameters.lines = {narrow(count), narrow(split.length), divisor(split.inner)};
  work.options.insert(work.options.begin(), team);
  work.workgroups = workgroups_for(count * team);
  work.turns = passes * ceil_div(split.length, team);
  planner.launch(work, parameters);
}

inline View softmax_of(Planner& planner, const View& x, const AxisSplit& split, bool is_logarithm, bool nan_to_zero) {
  const View data = dense(planner, x);
  View result = planner.scratch(x.dtype, x.shape);
  launch_on_lines(planner, {"softmax", {result, data}, {is_logarithm, nan_to_zero}}, split, 3, glsl::Exponentials{});
  return result;
}

}  // namespace infer::vulkan
