#pragma once

#include <cstdint>

namespace infer {

/// How a convolution's or a pool's window slides along one axis. The default is an axis that is not there.
struct AxisWindow {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;  ///< As declared: under ceil_mode the last window may reach further.

  /// The input position that `tap` of the window at `position` reads.
  int64_t source(int64_t position, int64_t tap) const { return position * stride - pad_begin + tap * dilation; }
  bool inside(int64_t source) const { return source >= 0 && source < input; }
};

}  // namespace infer
