#pragma once

// The inner loop of depthwise convolutions: a strip of neighbouring outputs is summed at once, a vector of channels at
// a time. For the usual windows each input is loaded once for all the outputs that it contributes to.

#include "core/axis_window.h"
#include "kernels/cpu/depthwise.h"
#include "kernels/cpu/simd_dot.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
inline namespace HWY_NAMESPACE {

/// Adds the products of one row of the windows. `read(position)` gives the strip's input there, or zero in the padding.
/// A kKernel of 0 takes any window.
template <class Dot, int kKernel, int kStride, class Read>
HWY_INLINE void add_window_row(const AxisWindow& x, const typename Dot::Word* weights, int64_t weight_pitch,
                               const Read& read, std::array<typename Dot::Vector, kStrip>& sums) {
  if constexpr (kKernel == 0) {
    for (int64_t tap = 0; tap < x.kernel; ++tap) {
      const auto weight = load(weights + tap * weight_pitch);
      unroll<kStrip>([&](auto output) INFER_INLINE {
        sums[output] = Dot::multiply_add(read(output * x.stride + tap * x.dilation), weight, sums[output]);
      });
    }
  } else {
    std::array<typename Dot::Vector, kKernel> row;
    unroll<kKernel>([&](auto tap) INFER_INLINE { row[tap] = load(weights + tap * weight_pitch); });
    unroll<(kStrip - 1) * kStride + kKernel>([&](auto position) INFER_INLINE {
      const auto input = read(position);
      unroll<kKernel>([&](auto tap) INFER_INLINE {
        constexpr int kDistance = decltype(position)::value - decltype(tap)::value;
        if constexpr (kDistance >= 0 && kDistance % kStride == 0 && kDistance / kStride < kStrip) {
          sums[kDistance / kStride] = Dot::multiply_add(input, row[tap], sums[kDistance / kStride]);
        }
      });
    });
  }
}

/// `choose(kernel, stride)` with the window's as constants if it is a usual one, else with zeros.
template <class Choose>
HWY_INLINE auto for_window(const AxisWindow& x, const Choose& choose) {
  if (x.dilation == 1 && x.stride <= 2) {
    if (x.kernel == 3) return x.stride == 1 ? choose.template operator()<3, 1>() : choose.template operator()<3, 2>();
    if (x.kernel == 5) return x.stride == 1 ? choose.template operator()<5, 1>() : choose.template operator()<5, 2>();
    if (x.kernel == 7 && x.stride == 1) return choose.template operator()<7, 1>();
  }
  return choose.template operator()<0, 0>();
}

}  // namespace HWY_NAMESPACE
}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
