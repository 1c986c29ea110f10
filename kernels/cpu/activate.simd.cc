#include "kernels/cpu/activate.h"

#include "kernels/cpu/simd_math.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {

template <Isa kTarget>
void ActivateKernel<kTarget>::run(const Activation& activation, const float* x, float* y, int64_t size) {
  visit_activation(activation, [=](auto activate) {
    for_each_vector(size, [=](int64_t i, int64_t n) INFER_INLINE { store(activate(load(x + i, n)), y + i, n); });
  });
}

template struct ActivateKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
