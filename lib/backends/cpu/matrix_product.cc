#include "backends/cpu/matrix_product.h"

#include "kernels/cpu/gemm.h"

namespace infer::cpu {
namespace {

int64_t packed_bytes(const WeightLayout& layout, Isa isa) {
  return 4 * packed_words(isa, layout.groups, layout.columns, layout.depth());
}

PackedWeights::Pack packer(const WeightLayout& layout, Isa isa, std::vector<float> scales) {
  return [=, kernel = select<PackKernel>(isa), scales = std::move(scales)](const std::byte* source, std::byte* packed) {
    kernel(layout, source, scales.empty() ? nullptr : scales.data(), packed);
  };
}

}  // namespace

std::shared_ptr<PackedWeights> pack_weights(const Tensor& weights, const WeightLayout& layout, Isa isa,
                                            std::vector<float> scales) {
  return std::make_shared<PackedWeights>(weights, packed_bytes(layout, isa), packer(layout, isa, std::move(scales)));
}

Weights pack_at_run_time(Planner& planner, const View& weights, const WeightLayout& layout, std::vector<float> scales) {
  const Isa isa = planner.target().isa;
  return [weights, room = planner.scratch(DType::kUint8, {packed_bytes(layout, isa)}),
          pack = packer(layout, isa, std::move(scales))](const Memory& memory) {
    pack(memory.at<std::byte>(weights), memory.at<std::byte>(room));
    return memory.at<const std::byte>(room);
  };
}

BoundResults::BoundResults(const ResultViews& views)
    : y_{views.y.buffer, views.y.offset},
      bias_{views.bias.buffer, views.bias.offset},
      residual_{views.residual.buffer, views.residual.offset},
      results_{.pitch = views.y.row_pitch(views.order).value(), .activation = views.activation} {
  if (residual_.buffer >= 0) results_.residual_pitch = views.residual.row_pitch(views.order).value_or(0);
}

FloatResults BoundResults::at(const Memory& memory) const {
  FloatResults results = results_;
  results.y = memory.at<float>(y_);
  results.bias = memory.at<float>(bias_);
  results.residual = memory.at<float>(residual_);
  return results;
}

std::optional<RowMap> rows_of(const View& view) {
  if (view.shape.back() > 1 && view.strides.back() != 1) return std::nullopt;
  RowMap map;
  int level = 3;
  for (int axis = view.rank() - 2; axis >= 0; --axis) {
    if (view.shape[axis] == 1) continue;
    const int64_t stride = view.strides[axis] * view.element_size();
    if (map.sizes[level] != 1 && stride != map.sizes[level] * map.strides[level] && --level < 0) return std::nullopt;
    if (map.sizes[level] == 1) map.strides[level] = stride;
    map.sizes[level] *= view.shape[axis];
  }
  return map;
}

View left_operand(Planner& planner, size_t index) {
  const View view = planner.input(index);
  return rows_of(view) ? view : planner.input(index, row_major(view.rank()));
}

void plan_product(Planner& planner, const View& a, Weights weights, const ResultViews& results) {
  planner.step("gemm", [kernel = select<GemmKernel>(planner.target().isa),
                        product = Product{.rows = rows_of(a).value(),
                                          .depth = a.shape.back(),
                                          .columns = results.y.shape[results.order.back()]},
                        a, weights = std::move(weights), bound = BoundResults(results)](const Memory& memory) {
    kernel(product, memory.at<float>(a), weights(memory), bound.at(memory));
  });
}

}  // namespace infer::cpu
