#include "kernels/cpu/grid_sample.h"

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

/// The two pixels on either side of a coordinate.
struct Neighbours {
  std::array<int64_t, 2> offsets;  ///< Clamped to the image.
  std::array<bool, 2> inside;
  std::array<float, 2> weights;
};

HWY_INLINE Neighbours neighbours_of(const GridSampling::Axis& axis, float coordinate) {
  // Further out, both meet the same padding. NaN counts as far out.
  constexpr int64_t kFar = 2;
  double x = coordinate * axis.scale + 0.5 * (axis.size - 1);
  x = x > -kFar ? x : -kFar;
  x = x < axis.size ? x : axis.size;
  const int64_t low = static_cast<int64_t>(x + kFar) - kFar;
  const auto fraction = static_cast<float>(x - low);
  Neighbours neighbours{.weights = {1 - fraction, fraction}};
  unroll<2>([&](auto side) INFER_INLINE {
    const int64_t clamped = HWY_MIN(HWY_MAX(low + side, 0), axis.size - 1);
    neighbours.offsets[side] = clamped * axis.stride;
    neighbours.inside[side] = clamped == low + side;
  });
  return neighbours;
}

}  // namespace

template <Isa kTarget>
void GridSampleKernel<kTarget>::run(const GridSampling& sampling, const float* x, const float* grid, float* y,
                                    int64_t begin, int64_t end) {
  const GridSampling local = sampling;  // Vector stores may alias anything but a local.
  for (int64_t point = begin; point < end; ++point) {
    const float* image = x + point / local.points * local.x_sample_stride;
    const Neighbours columns = neighbours_of(local.columns, grid[2 * point]);
    const Neighbours rows = neighbours_of(local.rows, grid[2 * point + 1]);
    const float* corners[4];
    Floats weights[4];
    unroll<4>([&](auto corner) INFER_INLINE {
      const bool padded = local.padding != nullptr && !(rows.inside[corner / 2] && columns.inside[corner % 2]);
      corners[corner] = padded ? local.padding : image + rows.offsets[corner / 2] + columns.offsets[corner % 2];
      weights[corner] = splat(rows.weights[corner / 2] * columns.weights[corner % 2]);
    });
    for_each_vector(local.channels, [&](int64_t i, int64_t n) INFER_INLINE {
      Floats sum = splat(0.0F);
      unroll<4>([&](auto corner)
                    INFER_INLINE { sum = hn::MulAdd(load(corners[corner] + i, n), weights[corner], sum); });
      store(sum, y + point * local.y_pitch + i, n);
    });
  }
}

template struct GridSampleKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
