#pragma once

#include <string>
#include <vector>

#include "layers/window.h"

// The windows that the float and the int8 cases share.
namespace infer::test {

struct ConvGeometry {
  std::string name;
  Shape x;
  Shape weights;
  Window window;
  int64_t group = 1;
};

inline std::vector<ConvGeometry> conv_geometries() {
  return {
      {"2d/strided", {2, 3, 13, 11}, {21, 3, 7, 5}, {.strides = {2, 2}, .pads = {3, 1, 2, 0}}},
      {"2d/pointwise", {2, 20, 9, 7}, {83, 20, 1, 1}},
      {"2d/pointwise-strided", {2, 12, 9, 7}, {33, 12, 1, 1}, {.strides = {2, 3}}},
      {"2d/3x3", {1, 37, 10, 9}, {18, 37, 3, 3}, {.pads = {1, 1, 1, 1}}},
      {"2d/dilated", {1, 6, 12, 10}, {17, 6, 3, 2}, {.dilations = {2, 3}}},
      {"2d/padding-only-rows", {1, 8, 5, 4}, {9, 8, 1, 1}, {.pads = {2, 0, 0, 1}}},
      {"2d/wider-than-input", {1, 3, 4, 1}, {8, 3, 3, 2}, {.dilations = {1, 2}, .pads = {1, 1, 0, 1}}},
      {"2d/one-strided-column", {1, 1, 4, 3}, {33, 1, 2, 2}, {.strides = {1, 2}, .pads = {1, 0, 0, 0}}},
      {"grouped", {2, 12, 7, 6}, {18, 4, 3, 3}, {.auto_pad = AutoPad::kSameLower}, 3},
      {"depthwise/3x3", {2, 35, 9, 16}, {35, 1, 3, 3}, {.pads = {1, 1, 1, 1}}, 35},
      {"depthwise/strided", {1, 17, 11, 15}, {17, 1, 5, 5}, {.strides = {2, 2}, .pads = {2, 1, 2, 4}}, 17},
      {"depthwise/multiplier", {1, 5, 6, 6}, {10, 1, 3, 3}, {.pads = {1, 1, 1, 1}}, 5},
      {"1d", {2, 7, 61}, {50, 7, 5}, {.dilations = {3}, .pads = {6, 4}}},
      {"3d", {2, 3, 4, 5, 6}, {5, 3, 2, 3, 3}, {.strides = {1, 2, 1}, .pads = {1, 0, 1, 0, 2, 1}}},
  };
}

struct PoolGeometry {
  std::string name;
  Shape x;
  Window window;  ///< Without a kernel, the pool is global.
};

inline std::vector<PoolGeometry> pool_geometries() {
  return {
      {"2d/plain", {2, 5, 8, 7}, {.kernel = {2, 3}, .strides = {2, 2}}},
      {"2d/padded", {2, 19, 9, 8}, {.kernel = {3, 3}, .strides = {2, 1}, .pads = {1, 0, 2, 1}}},
      {"2d/ceil", {1, 3, 12, 9}, {.kernel = {3, 3}, .strides = {2, 2}, .pads = {1, 1, 0, 0}, .ceil_mode = true}},
      {"global", {2, 37, 7, 5}},
      {"dilated", {2, 4, 7, 8}, {.kernel = {3, 2}, .dilations = {1, 2}, .pads = {1, 0, 1, 1}}},
      {"1d", {2, 3, 11}, {.kernel = {4}, .strides = {3}, .pads = {3, 1}}},
      {"3d", {2, 3, 4, 3, 5}, {.kernel = {2, 3, 2}, .strides = {2, 1, 3}, .pads = {0, 1, 1, 1, 1, 0}}},
  };
}

inline Shape oriented(int64_t rows, int64_t columns, bool transposed) {
  return transposed ? Shape{columns, rows} : Shape{rows, columns};
}

}  // namespace infer::test
