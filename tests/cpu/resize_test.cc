#include "layers/resize.h"

#include <cmath>

#include "layers/sampling.h"
#include "tests/cpu/image_layouts.h"

namespace infer::test {
namespace {

using Mode = Resize::Mode;
using Coordinates = Resize::Coordinates;

std::vector<Tensor> scaled_by(const std::vector<float>& scales) {
  return {{}, Tensor::of({std::ssize(scales)}, scales)};
}
std::vector<Tensor> sized(const Shape& sizes) { return {{}, {}, Tensor::of({std::ssize(sizes)}, sizes)}; }

TEST_CASE("resizing any axes in any mode") {
  for (const Mode mode : {Mode::kNearest, Mode::kLinear, Mode::kCubic}) {
    const Resize plain{.mode = mode};
    check_on_images(plain, "resize", {2, 19, 5, 7}, scaled_by({1, 1, 2, 3}));
    check_on_images(plain, "resize", {1, 3, 40, 33}, scaled_by({1, 1, 2.6F, 1.7F}));
    check_on_images(plain, "resize", {2, 5, 9}, sized({2, 5, 22}));
    check_on_images(plain, "resize", {2, 4, 6, 3}, scaled_by({1, 1, 0.5F, 1}));
    check_on_images(plain, "resize", {1, 9, 1, 1}, sized({1, 9, 3, 4}));
    check_on_images(plain, "resize", {2, 3, 2, 4}, sized({3, 5, 2, 3}));
    check_on_images(Resize{.mode = mode, .coordinates = Coordinates::kAlignCorners}, "resize", {1, 2, 3, 4, 5},
                    sized({1, 2, 5, 3, 9}));
    check_on_images(Resize{.mode = mode, .axes = {3, 2}, .antialias = true, .exclude_outside = true}, "resize",
                    {1, 10, 23, 31}, sized({9, 5}));
  }
}

TEST_CASE("the nearest neighbour of elements of any width") {
  for (const DType dtype : {DType::kUint8, DType::kInt16, DType::kInt64}) {
    for (const int64_t channels : {1, 3, 13, 70}) {
      check_on_images(Resize{.coordinates = Coordinates::kAsymmetric, .rounding = Resize::Rounding::kDown}, "resize",
                      {2, channels, 3, 5}, scaled_by({1, 1, 2, 2}), dtype);
    }
  }
}

TEST_CASE("bilinear sampling inside, around and far from an image") {
  Tensor grid = GraphBuilder().random({2, 5, 9, 2}, DType::kFloat32, -1.6, 1.6);
  std::ranges::copy(std::array{1.0F, -1.0F, 1e30F, 0.0F, 0.0F, -INFINITY, NAN}, grid.values<float>().begin());
  for (const auto padding : {GridSample::Padding::kZeros, GridSample::Padding::kBorder}) {
    check_on_images(GridSample{.padding = padding}, "grid_sample", {2, 19, 4, 7}, {grid});
    check_on_images(GridSample{.padding = padding, .align_corners = true}, "grid_sample", {2, 1, 3, 6}, {grid});
  }
}

}  // namespace
}  // namespace infer::test
