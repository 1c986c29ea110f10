#include "layers/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace infer {
namespace {

Dims leading_axes(Dims shape) { return shape.first(shape.size() < 2 ? 0 : shape.size() - 2); }

void softmax(std::span<double> scores) {
  double largest = -std::numeric_limits<double>::infinity();
  for (const double score : scores) largest = std::max(largest, score);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(score - largest);
  for (double& score : scores) score /= sum;
}

}  // namespace

void ScaledDotProduct::infer_types(Inference& node) {
  node.require_same_dtype({kQuery, kKey, kValue, kMask});
  require(is_float(node.dtype(kQuery)), "expected floating-point numbers, found {}", node.dtype(kQuery));
  node.set_dtype(0, node.dtype(kQuery));
}

void ScaledDotProduct::infer_shapes(Inference& node) {
  const Shape& q = node.shape(kQuery);
  const Shape& k = node.shape(kKey);
  const Shape& v = node.shape(kValue);
  require(q.size() >= 2 && k.size() >= 2 && v.size() >= 2 && may_equal(q.back(), k.end()[-2]) &&
              may_equal(k.back(), v.end()[-2]),
          "expected queries [..., S, D], keys [..., D, T] and values [..., T, Dv], found {}, {} and {}", show(q),
          show(k), show(v));
  Shape shape = broadcast_shapes(leading_axes(q), leading_axes(k));
  shape.insert(shape.end(), {q.end()[-2], k.back()});
  if (node.has_input(kMask)) {
    const Shape masked = broadcast_shapes(shape, node.shape(kMask));
    require(may_equal(masked.back(), shape.back()), "the mask {} does not fit the scores {}", show(node.shape(kMask)),
            show(shape));
    shape = masked;
  }
  const int64_t rows = shape.end()[-2];
  shape = broadcast_shapes(leading_axes(shape), leading_axes(v));
  shape.insert(shape.end(), {rows, v.back()});
  node.set_shape(0, shape);
}

void ScaledDotProduct::evaluate(Evaluation& node) const {
  const Shape& shape = node.output_shape(0);
  const int rank = rank_of(shape);
  const int64_t depth = node.shape(kQuery).back();
  const int64_t keys = node.shape(kKey).back();
  const int64_t width = shape.back();
  const std::vector<double> q = node.read<double>(kQuery);
  const std::vector<double> k = node.read<double>(kKey);
  const std::vector<double> v = node.read<double>(kValue);
  const std::vector<double> mask = node.has_input(kMask) ? node.read<double>(kMask) : std::vector<double>{0};
  const Shape q_strides = broadcast_strides(node.shape(kQuery), rank);
  const Shape k_strides = broadcast_strides(node.shape(kKey), rank);
  const Shape v_strides = broadcast_strides(node.shape(kValue), rank);
  const Shape mask_strides = broadcast_strides(node.has_input(kMask) ? node.shape(kMask) : Shape(), rank);

  std::vector<double> y(element_count(shape));
  std::vector<double> weights(y.empty() ? 0 : keys);
  Shape row(rank - 1);
  for (size_t first = 0; first < y.size(); first += width, next_index(row, shape)) {
    const Dims matrix = Dims(row).first(rank - 2);
    const double* query = q.data() + offset_of(row, q_strides);
    const double* key = k.data() + offset_of(matrix, k_strides);
    const double* value = v.data() + offset_of(matrix, v_strides);
    const double* bias = mask.data() + offset_of(row, mask_strides);
    std::ranges::fill(weights, 0);
    for (int64_t d = 0; d < depth; ++d) {
      for (int64_t t = 0; t < keys; ++t) weights[t] += query[d] * key[d * keys + t];
    }
    for (int64_t t = 0; t < keys; ++t) weights[t] = weights[t] * scale + bias[t * mask_strides.back()];
    softmax(weights);
    for (int64_t t = 0; t < keys; ++t) {
      const double weight = nan_to_zero && std::isnan(weights[t]) ? 0 : weights[t];
      for (int64_t d = 0; d < width; ++d) y[first + d] += weight * value[t * width + d];
    }
  }
  node.write(0, y);
}

double ScaledDotProduct::operations(const Inference& node) {
  const Shape& shape = *node.output(0).shape;
  return 2.0 * element_count(shape, 0, rank_of(shape) - 1) * node.shape(kKey).back() *
         (node.shape(kQuery).back() + shape.back());
}

void ScaledDotProduct::describe(Params& params) const {
  params.add("scale", scale);
  if (nan_to_zero) params.add("nan_to_zero", true);
}

}  // namespace infer
