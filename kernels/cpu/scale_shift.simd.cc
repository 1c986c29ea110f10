#include "kernels/cpu/scale_shift.h"

#include "kernels/cpu/simd_math.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {

template <Isa kTarget>
void ScaleColumnsKernel<kTarget>::run(const Activation& activation, const float* scale, const float* shift,
                                      const float* x, int64_t x_pitch, float* y, int64_t y_pitch, int64_t rows,
                                      int64_t columns) {
  visit_activation<Fma::kUnfused>(activation, [=](auto activate) INFER_INLINE {
    for (int64_t row = 0; row < rows; ++row) {
      const float* from = x + row * x_pitch;
      float* to = y + row * y_pitch;
      for_each_vector(columns, [=](int64_t i, int64_t n) INFER_INLINE {
        store(activate(load(from + i, n) * load(scale + i, n) + load(shift + i, n)), to + i, n);
      });
    }
  });
}

template <Isa kTarget>
void ScaleRunKernel<kTarget>::run(const Activation& activation, float scale, float shift, const float* x, float* y,
                                  int64_t size) {
  visit_activation<Fma::kUnfused>(activation, [=](auto activate) INFER_INLINE {
    for_each_vector(size, [=](int64_t i, int64_t n) INFER_INLINE {
      store(activate(load(x + i, n) * splat(scale) + splat(shift)), y + i, n);
    });
  });
}

template struct ScaleColumnsKernel<kIsa>;
template struct ScaleRunKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
