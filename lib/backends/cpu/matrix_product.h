#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/packed_weights.h"
#include "kernels/cpu/float_results.h"
#include "kernels/cpu/product.h"

// Float32 matrix products for the kernels of any layer.
namespace infer::cpu {

/// The form in which a float32 product with constant weights is best done at the target's precision.
Operand float_operand(const Target& target, const WeightLayout& layout);

/// Constant float32 weights for GemmKernel, each column times its scale if there are scales. Make them while lowering.
std::shared_ptr<PackedWeights> pack_weights(const Tensor& weights, const WeightLayout& layout, Isa isa,
                                            std::vector<float> scales = {}, Operand operand = Operand::kFloats);

/// The same for weights that a run computes: `weights` is where `layout` starts. They are packed at every use.
Weights pack_at_run_time(Planner& planner, const View& weights, const WeightLayout& layout,
                         std::vector<float> scales = {});

/// A product's FloatResults before the addresses are known.
struct ResultViews {
  View y;
  Order order;  ///< y and the residual have a row_pitch in it.
  View bias;    ///< Dense. It may be missing, as may the residual, whose rows may also be all the same.
  View residual;
  Activation activation;
};

class BoundResults {
 public:
  explicit BoundResults(const ResultViews& views);
  FloatResults at(const Memory& memory) const;
  /// Those of a band whose lines have `width` rows each.
  FloatResults at(const Memory& memory, const Band& band, int64_t width) const;

 private:
  View y_;
  View bias_;
  View residual_;
  FloatResults results_;
};

/// The rows of a view whose last axis is contiguous, unless its other axes are too scattered for a RowMap.
std::optional<RowMap> rows_of(const View& view);

/// Input `index` as the left operand of a product, which is read in place if it can be.
View left_operand(Planner& planner, size_t index);

/// The same, rounded to bfloat16 by a step of its own.
View rounded_left_operand(Planner& planner, size_t index);

/// Adds the step y = activation(a * weights + bias + residual). rows_of(a) must exist.
void plan_product(Planner& planner, const View& a, Weights weights, const ResultViews& results);

}  // namespace infer::cpu
