#pragma once

#include <string>

#include "infer/options.h"

namespace infer::openvino {

/// A device, and what a model for it must allow for.
struct Target {
  std::string device = "CPU";  ///< As OpenVINO names it.
  int threads = 1;
  Precision precision = Precision::kExact;
  std::string cache_dir;
  bool needs_static_shapes = false;
  bool lacks_float32 = false;
  /// Whether its int8 kernels add pairs of products in 16 bits, which full-range weights overflow.
  bool saturates = false;
};

}  // namespace infer::openvino
