#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace infer {

/// Far above any camera, and at most 1 GiB once decoded.
inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

/// Red, green, blue, and a fourth byte of 255.
using Pixel = std::array<uint8_t, 4>;

struct Picture {
  Picture() = default;
  /// Black. Refuses a size past the limits.
  Picture(int64_t rows, int64_t columns);

  Pixel* row(int64_t index) { return &pixels[index * width]; }
  const Pixel* row(int64_t index) const { return &pixels[index * width]; }

  int64_t height = 0;
  int64_t width = 0;
  std::vector<Pixel> pixels;
};

/// Whether the bytes start as a PNG or a JPEG file does.
bool is_picture(std::string_view bytes);

/// Decodes a PNG or JPEG file and turns it as its EXIF data says. Transparency is dropped; a truncated file is refused.
Picture decode_picture(std::string_view bytes);

}  // namespace infer
