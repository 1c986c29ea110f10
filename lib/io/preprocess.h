#pragma once

#include <optional>
#include <vector>

#include "infer/tensor.h"
#include "io/picture.h"

namespace infer {

enum class ResizeMode : uint8_t {
  kStretch,
  kCrop,  ///< Keeps the proportions, fills the input, and cuts what overhangs equally on both sides.
  kPad,   ///< Keeps the proportions, and centres the whole picture on black.
};

struct PictureOptions {
  ResizeMode resize = ResizeMode::kStretch;
  std::optional<double> pixel_max;  ///< What white is scaled to: by default 1, or 255 for an integer input.
  bool bgr = false;
  std::vector<double> mean;  ///< One value, or one for each channel in the tensor's order.
  std::vector<double> deviation;
};

/// Resizes (bilinear, antialiased), scales, reorders and normalises a picture. `shape` decides the size and the layout:
/// NCHW, NHWC, CHW, HWC or NHW, with 1 or 3 channels, or a row of grey pixels. Open sizes are the picture's own.
Tensor picture_to_tensor(const Picture& picture, DType dtype, const std::optional<Shape>& shape,
                         const PictureOptions& options);

}  // namespace infer
