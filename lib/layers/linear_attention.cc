#include "layers/linear_attention.h"

#include <algorithm>
#include <cmath>

#include "layers/attention.h"

namespace infer {
namespace {

/// The product of a vector and one column of a matrix [depth, width].
double read_state(const double* vector, const double* column, int64_t depth, int64_t width) {
  double sum = 0;
  for (int64_t d = 0; d < depth; ++d) sum += vector[d] * column[d * width];
  return sum;
}

}  // namespace

double LinearAttention::scale_for(int64_t depth) const {
  return scale != 0 ? scale : 1 / std::sqrt(std::max<double>(depth, 1));
}

void LinearAttention::infer_types(Inference& node) {
  node.require_same_dtype({kQuery, kKey, kValue, kDecay, kRate});
  const DType state = node.dtype(node.has_input(kPastState) ? kPastState : kQuery);
  require(is_float(node.dtype(kQuery)) && is_float(state), "expected floating-point numbers, found {} and {}",
          node.dtype(kQuery), state);
  node.set_dtype(kY, node.dtype(kQuery));
  node.set_dtype(kPresentState, state);
  node.set_dtype(kStates, state);
}

void LinearAttention::infer_shapes(Inference& node) const {
  require(node.rank(kQuery) == 3 && node.rank(kKey) == 3 && node.rank(kValue) == 3,
          "expected queries, keys and values of rank 3");
  const Shape q = shape_by_heads(node.shape(kQuery), query_heads);
  const Shape k = shape_by_heads(node.shape(kKey), key_heads);
  const Shape v = shape_by_heads(node.shape(kValue), value_heads);
  require(query_heads % key_heads == 0 && value_heads % key_heads == 0 &&
              (query_heads == key_heads || value_heads == key_heads),
          "{} query, {} key and {} value heads cannot be grouped", query_heads, key_heads, value_heads);
  require(may_equal(k, Shape{q[0], key_heads, q[2], q[3]}) && may_equal(v, Shape{q[0], value_heads, q[2], kUnknown}),
          "queries {}, keys {} and values {} do not fit together", show(q), show(k), show(v));
  const Shape state = {q[0], value_heads, q[3], v[3]};
  if (node.has_input(kPastState)) {
    require(may_equal(node.shape(kPastState), state), "expected a state of shape {}, found {}", show(state),
            show(node.shape(kPastState)));
  }
  for (const Input input : {kDecay, kRate}) {
    if (!node.has_input(input)) continue;
    const Shape per_head = {q[0], q[2], value_heads};
    const Shape other = {q[0], q[2], input == kRate ? 1 : multiply_sizes(value_heads, q[3])};
    require(may_equal(node.shape(input), per_head) || may_equal(node.shape(input), other),
            "expected {} of shape {} or {}, found {}", input == kRate ? "beta" : "decay", show(per_head), show(other),
            show(node.shape(input)));
  }
  node.set_shape(kY, {q[0], q[2], multiply_sizes(std::max(query_heads, value_heads), v[3])});
  node.set_shape(kPresentState, state);
  node.set_shape(kStates, {q[0], q[2], value_heads, q[3], v[3]});
}

void LinearAttention::evaluate(Evaluation& node) const {
  const auto optional = [&](Input input) {
    return node.has_input(input) ? node.read<double>(input) : std::vector<double>();
  };
  const std::vector<double> q = node.read<double>(kQuery);
  const std::vector<double> k = node.read<double>(kKey);
  const std::vector<double> v = node.read<double>(kValue);
  const std::vector<double> decay = optional(kDecay);
  const std::vector<double> rate = optional(kRate);
  const int64_t batches = node.shape(kQuery)[0];
  const int64_t length = node.shape(kQuery)[1];
  const int64_t depth = node.shape(kQuery)[2] / query_heads;
  const int64_t width = node.shape(kValue)[2] / value_heads;
  const int64_t result_heads = std::max(query_heads, value_heads);
  const double factor = scale_for(depth);

  std::vector<double> state = optional(kPastState);
  state.resize(element_count(Shape{batches, value_heads, depth, width}));
  std::vector<double> states;
  std::vector<double> y;
  for (int64_t slot = 0; slot < batches * length * value_heads; ++slot) {
    const int64_t token = slot / value_heads;
    const int64_t head = slot % value_heads;
    double* matrix = state.data() + (token / length * value_heads + head) * depth * width;
    const double* key = k.data() + slot / (value_heads / key_heads) * depth;
    for (int64_t d = 0; node.has_input(kDecay) && d < depth; ++d) {
      const double kept = std::exp(decay[node.shape(kDecay)[2] == value_heads ? slot : slot * depth + d]);
      for (int64_t column = 0; column < width; ++column) matrix[d * width + column] *= kept;
    }
    for (int64_t column = 0; column < width; ++column) {
      double update = v[slot * width + column];
      if (node.has_input(kRate)) {
        update =
            rate[node.shape(kRate)[2] == 1 ? token : slot] * (update - read_state(key, matrix + column, depth, width));
      }
      for (int64_t d = 0; d < depth; ++d) matrix[d * width + column] += key[d] * update;
    }
    if (node.output_count() > kStates) states.insert(states.end(), matrix, matrix + depth * width);
    const int64_t readers = result_heads / value_heads;
    for (int64_t reader = slot * readers; reader < (slot + 1) * readers; ++reader) {
      const double* query = q.data() + reader / (result_heads / query_heads) * depth;
      for (int64_t column = 0; column < width; ++column)
        y.push_back(factor * read_state(query, matrix + column, depth, width));
    }
  }
  node.write(kY, y);
  node.write(kPresentState, state);
  node.write(kStates, states);
}

double LinearAttention::operations(const Inference& node) const {
  const double per_element = 2 + (node.has_input(kDecay) ? 1 : 0) + (node.has_input(kRate) ? 2 : 0);
  const int64_t depth = node.shape(kQuery)[2] / query_heads;
  return (per_element * element_count(node.shape(kValue)) + 2.0 * element_count(*node.output(kY).shape)) * depth;
}

void LinearAttention::describe(Params& params) const {
  params.add("q_num_heads", query_heads);
  params.add("kv_num_heads", key_heads);
  if (value_heads != key_heads) params.add("v_num_heads", value_heads);
  if (scale != 0) params.add("scale", scale);
}

}  // namespace infer
