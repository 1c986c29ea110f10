#include "layers/elementwise.h"

#include <array>
#include <cmath>

#include "backends/cpu/lower/map_loop.h"
#include "backends/cpu/lower/moving.h"
#include "backends/cpu/rules.h"
#include "kernels/cpu/activate.h"
#include "layers/cast.h"

namespace infer::cpu {
namespace {

// The kernel that calls `body` on blocks of the inputs kInputs.
template <size_t... kInputs, class Body>
Kernel map_with(std::string_view name, Body body) {
  return [=](Planner& planner) {
    // Only the bounds of a Clip can have more axes than the result.
    if (((planner.shape(kInputs).size() > planner.output_shape(0).size()) || ...)) return false;
    planner.step(name, [=, loop = MapLoop(planner, {kInputs...})](const Memory& memory) { loop.run(memory, body); });
    return true;
  };
}

// A MapKernel with its parameters, and what is done to its results.
struct Mapping {
  MapKernel kernel = nullptr;
  float alpha = 0;
  float beta = 0;
  Activation activation;
  decltype(select<ActivateKernel>(Isa())) activate = nullptr;

  void operator()(MapBlock& block) const {
    block.alpha = alpha;
    block.beta = beta;
    kernel(block);
    if (activation.is_none()) return;
    const int64_t rows = block.output_pitch == block.columns * int64_t{sizeof(float)} ? 1 : block.rows;
    for (int64_t row = 0; row < rows; ++row) {
      activate(activation, block.output_row<float>(row), block.output_row<float>(row),
               block.rows / rows * block.columns);
    }
  }
};

template <size_t... kInputs>
Kernel map(std::string_view name, const Mapping& mapping) {
  return mapping.kernel == nullptr ? Kernel() : map_with<kInputs...>(name, mapping);
}

// For functions of a float that are too rare for a vector kernel.
template <class Function>
Kernel map_each(Function function) {
  return map_with<0>("unary_scalar", [function](const MapBlock& block) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const auto* x = block.inputs[0].row<float>(row);
      auto* y = block.output_row<float>(row);
      for (int64_t i = 0; i < block.columns; ++i) y[i] = static_cast<float>(function(x[i * block.inputs[0].step]));
    }
  });
}

MapKernel binary_kernel(BinaryOp op, DType dtype, Isa isa) {
  const MapKernel kernel = dtype == DType::kFloat32 ? select<VectorBinary>(isa)(op) : nullptr;
  return kernel ? kernel : scalar_binary(op, dtype);
}

Kernel lower_unary(const Lowering& lowering) {
  const auto& layer = lowering.layer<Unary>();
  if (lowering.dtype(0) != DType::kFloat32) return map<0>("unary", {scalar_unary(layer.op, lowering.dtype(0))});
  const MapKernel kernel = select<VectorUnary>(lowering.target.isa)(layer.op);
  return kernel ? map<0>("unary", {kernel, layer.alpha, layer.beta}) : map_each(layer);
}

Kernel lower_binary(const Lowering& lowering) {
  const auto& layer = lowering.layer<Binary>();
  const Isa isa = lowering.target.isa;
  Mapping mapping = {.activation = layer.activation, .activate = select<ActivateKernel>(isa)};
  const Tensor* exponent = layer.op == BinaryOp::kPow ? lowering.constant(1) : nullptr;
  if (exponent != nullptr && exponent->size() == 1 && lowering.dtype(0) == DType::kFloat32) {
    const auto power = to_scalar<double>(*exponent);
    mapping.kernel = select<VectorPower>(isa)(power);
    if (mapping.kernel != nullptr) return map<0>("power", mapping);
    if (lowering.dtype(1) != DType::kFloat32) {
      return map_each([power, activation = layer.activation](double x) { return activation(std::pow(x, power)); });
    }
  }
  if (lowering.dtype(0) == lowering.dtype(1)) mapping.kernel = binary_kernel(layer.op, lowering.dtype(0), isa);
  return map<0, 1>("binary", mapping);
}

Kernel lower_where(const Lowering& lowering) {
  const int size = bits(lowering.dtype(1)) / 8;
  return map<0, 1, 2>("where", {size == 4 ? select<VectorWhere>(lowering.target.isa)() : scalar_where(size)});
}

Kernel lower_clip(const Lowering& lowering) {
  const DType dtype = lowering.dtype(0);
  const Isa isa = lowering.target.isa;
  const bool low = lowering.node.has_input(1);
  const bool high = lowering.node.has_input(2);
  if (low && high) {
    return map<0, 1, 2>("clip", {dtype == DType::kFloat32 ? select<VectorClip>(isa)() : scalar_clip(dtype)});
  }
  if (low) return map<0, 1>("clip", {binary_kernel(BinaryOp::kMax, dtype, isa)});
  return high ? map<0, 2>("clip", {binary_kernel(BinaryOp::kMin, dtype, isa)}) : Kernel();
}

Kernel retype(DType to) {
  if (!moves_as_bytes(to)) return {};
  return [to](Planner& planner) {
    View view = planner.input(0);
    view.dtype = to;
    planner.alias(0, std::move(view));
    return true;
  };
}

Kernel lower_cast(const Lowering& lowering) {
  const DType from = lowering.dtype(0);
  const DType to = lowering.output_dtype(0);
  if (from == to) return retype(to);
  const MapKernel kernel = select<VectorCast>(lowering.target.isa)(from, to);
  return map<0>("cast", {kernel ? kernel : scalar_cast(from, to)});
}

Kernel lower_bit_cast(const Lowering& lowering) {
  const DType to = lowering.output_dtype(0);
  return to == DType::kBool ? Kernel() : retype(to);
}

constexpr auto kRules = std::to_array<KernelRule>({
    {Unary::kType, lower_unary},
    {Binary::kType, lower_binary},
    {Where::kType, lower_where},
    {Clip::kType, lower_clip},
    {Cast::kType, lower_cast},
    {BitCast::kType, lower_bit_cast},
});

}  // namespace

KernelRules elementwise_kernels() { return kRules; }

}  // namespace infer::cpu
