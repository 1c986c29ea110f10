#pragma once

#include "core/quantization.h"
#include "layers/quantize.h"
#include "tests/support/graph_builder.h"

namespace infer::test {

inline constexpr Quantization kUnsigned = {0.0213F, 117, DType::kUint8};
inline constexpr Quantization kSigned = {0.0317F, -9, DType::kInt8};

/// Writes QDQ graphs.
struct QdqBuilder : GraphBuilder {
  ValueId zero_point(const Quantization& q) { return constant(from_vector<int64_t>(q.dtype, {}, {q.zero_point})); }
  ValueId quantize(ValueId x, const Quantization& q) {
    return add(QuantizeLinear{}, {x, scalar(q.scale), zero_point(q)});
  }
  ValueId dequantize(ValueId x, const Quantization& q) {
    return add(DequantizeLinear{}, {x, scalar(q.scale), zero_point(q)});
  }
  ValueId round_trip(ValueId x, const Quantization& q) { return dequantize(quantize(x, q), q); }
  ValueId real_input(const Shape& shape, const Quantization& q) { return dequantize(input(shape, q.dtype), q); }
  ValueId scales(const Shape& shape) { return constant(random(shape, DType::kFloat32, 0.001, 0.003)); }
  /// Dequantised, with a scale and a zero point for each index of `axis`.
  ValueId weights(const Shape& shape, int axis, int largest_zero_point = 5) {
    return add(DequantizeLinear{{axis}},
               {constant(shape, DType::kInt8), scales({shape[axis]}),
                constant(random({shape[axis]}, DType::kInt8, -largest_zero_point, largest_zero_point))});
  }
};

}  // namespace infer::test
