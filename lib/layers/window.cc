#include "layers/window.h"

#include <algorithm>

namespace infer {
namespace {

// Keeps every sum and product of window parameters far from overflow.
constexpr int64_t kLargestParameter = int64_t{1} << 30;

void check_list(std::string_view what, const Shape& list, size_t length, int64_t lowest) {
  require(list.empty() || list.size() == length, "{} must have {} values, but has {}", what, length, list.size());
  for (const int64_t value : list) {
    require(value >= lowest && value <= kLargestParameter, "{} must lie between {} and {}, but holds {}", what, lowest,
            kLargestParameter, value);
  }
}

}  // namespace

std::vector<AxisWindow> Window::over(Dims input_sizes, Dims kernel_sizes) const {
  const size_t rank = input_sizes.size();
  require(kernel_sizes.size() == rank, "the kernel shape {} does not suit an input with {} spatial dimensions",
          show(kernel_sizes), rank);
  check_list("kernel_shape", kernel, rank, 1);
  check_list("strides", strides, rank, 1);
  check_list("dilations", dilations, rank, 1);
  check_list("pads", pads, 2 * rank, 0);
  require(kernel.empty() || may_equal(kernel, kernel_sizes), "kernel_shape is {}, but the weights' is {}", show(kernel),
          show(kernel_sizes));

  std::vector<AxisWindow> axes(rank);
  for (size_t index = 0; index < rank; ++index) {
    AxisWindow& axis = axes[index];
    axis.input = input_sizes[index];
    axis.kernel = kernel_sizes[index];
    require(axis.kernel != 0, "the kernel shape {} is empty", show(kernel_sizes));
    if (!strides.empty()) axis.stride = strides[index];
    if (!dilations.empty()) axis.dilation = dilations[index];
    if (!pads.empty() && auto_pad == AutoPad::kExplicit) {
      axis.pad_begin = pads[index];
      axis.pad_end = pads[rank + index];
    }
    if (axis.input == kUnknown || axis.kernel == kUnknown) {
      axis.output = kUnknown;
      continue;
    }
    const int64_t extent = multiply_sizes(axis.kernel - 1, axis.dilation) + 1;
    if (auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower) {
      axis.output = add_sizes(axis.input, axis.stride - 1) / axis.stride;
      const int64_t padding = std::max<int64_t>((axis.output - 1) * axis.stride - axis.input + extent, 0);
      axis.pad_begin = auto_pad == AutoPad::kSameUpper ? padding / 2 : padding - padding / 2;
      axis.pad_end = padding - axis.pad_begin;
      continue;
    }
    const bool rounds_up = ceil_mode && auto_pad == AutoPad::kExplicit;
    const int64_t padded = add_sizes(axis.input, axis.pad_begin + axis.pad_end);
    const int64_t travel = add_sizes(padded, rounds_up ? axis.stride - 1 : 0) - extent;
    require(travel >= 0, "a window of {} does not fit spatial dimension {}, of size {} with its padding", extent, index,
            padded);
    axis.output = travel / axis.stride + 1;
    // A window that would start in the padding at the end is dropped.
    if (rounds_up && axis.source(axis.output - 1, 0) >= axis.input) --axis.output;
  }
  return axes;
}

void Window::describe(Params& params) const {
  if (!kernel.empty()) params.add("kernel_shape", kernel);
  if (!strides.empty()) params.add("strides", strides);
  if (!dilations.empty()) params.add("dilations", dilations);
  switch (auto_pad) {
    case AutoPad::kExplicit:
      if (!pads.empty()) params.add("pads", pads);
      break;
    case AutoPad::kValid: params.add("auto_pad", "VALID"); break;
    case AutoPad::kSameUpper: params.add("auto_pad", "SAME_UPPER"); break;
    case AutoPad::kSameLower: params.add("auto_pad", "SAME_LOWER"); break;
  }
  if (ceil_mode) params.add("ceil_mode", true);
}

}  // namespace infer
