#include "backends/cpu/lower/image_lines.h"

namespace infer::cpu {

ImageLines::ImageLines(const Images& images)
    : images_(images), flat_(images.axes[0].input == 1 && images.extent(0) == 1 && images.axes[0].pad_begin == 0) {}

Images ImageLines::in(const Band& band) const {
  Images part = images_;
  part.batch = band.images;
  if (flat_) part.axes[1] = band.window;
  return part;
}

int64_t ImageLines::width() const {
  const auto& [z, y, x] = images_.axes;
  return flat_ ? x.output : z.output * y.output * x.output;
}

LineStep ImageLines::step(const View& x, const View& y, int64_t y_pitch) const {
  const int64_t pixels = (flat_ ? 1 : images_.axes[0].input * images_.y().input) * images_.x().input;
  return {.x = {x, pixels * images_.pitch * x.element_size()},
          .y = {y, width() * y_pitch * y.element_size()},
          .images = images_.batch,
          .window = flat_ ? images_.y() : AxisWindow()};
}

}  // namespace infer::cpu
