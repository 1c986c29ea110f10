#include <array>

#include "backends/cpu/rules.h"
#include "core/parallel.h"
#include "kernels/cpu/activate.h"
#include "layers/activate.h"

namespace infer::cpu {
namespace {

Kernel lower_activate(const Lowering& lowering) {
  if (lowering.dtype(0) != DType::kFloat32) return {};
  const Activation activation = lowering.layer<Activate>().activation;
  const auto kernel = select<ActivateKernel>(lowering.target.isa);
  return [=](Planner& planner) {
    const Order order = planner.input(0).order();
    const View x = planner.input(0, order);
    const View y = planner.output(0, order);
    planner.step("activate", [=, size = y.size()](const Memory& memory) {
      parallel_for(size, grain_for(1), [&](int64_t begin, int64_t end) {
        kernel(activation, memory.at<float>(x) + begin, memory.at<float>(y) + begin, end - begin);
      });
    });
    return true;
  };
}

constexpr auto kRules = std::to_array<KernelRule>({{Activate::kType, lower_activate}});

}  // namespace

KernelRules activation_kernels() { return kRules; }

}  // namespace infer::cpu
