#pragma once

#include "importers/onnx/node_import.h"
#include "layers/window.h"

namespace infer::onnx_import {

/// The attributes that convolutions and pools share.
inline Window import_window(const NodeImport& node) {
  return {.kernel = node.integers("kernel_shape"),
          .strides = node.integers("strides"),
          .dilations = node.integers("dilations"),
          .pads = node.integers("pads"),
          .auto_pad = node.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::kExplicit},
                                                        {"", AutoPad::kExplicit},
                                                        {"VALID", AutoPad::kValid},
                                                        {"SAME_UPPER", AutoPad::kSameUpper},
                                                        {"SAME_LOWER", AutoPad::kSameLower}}),
          .ceil_mode = node.flag("ceil_mode")};
}

}  // namespace infer::onnx_import
