#pragma once

#include "backends/cpu/line_step.h"
#include "kernels/cpu/image.h"

namespace infer::cpu {

/// Images as a LineStep sees them. A volume counts as one line.
class ImageLines {
 public:
  explicit ImageLines(const Images& images);

  const Images& images() const { return images_; }
  Images in(const Band& band) const;
  /// The pixels in a line of the result.
  int64_t width() const;
  /// A step that reads these images at `x`, and writes pixels that lie `y_pitch` elements apart. It lacks its `run`.
  LineStep step(const View& x, const View& y, int64_t y_pitch) const;

 private:
  Images images_;
  bool flat_;
};

}  // namespace infer::cpu
