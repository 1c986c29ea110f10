#include "kernels/cpu/float_results.h"

#include "kernels/cpu/simd_math.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {

template <Isa kTarget>
void ActivateRowsKernel<kTarget>::run(const FloatResults& results, int64_t rows, int64_t channels) {
  visit_activation(results.activation, [y = results.y, pitch = results.pitch, rows, channels](auto activate) {
    for (float* row = y; row != y + rows * pitch; row += pitch) {
      for_each_vector(channels,
                      [=](int64_t i, int64_t n) INFER_INLINE { store(activate(load(row + i, n)), row + i, n); });
    }
  });
}

template struct ActivateRowsKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
