#include "passes/arithmetic.h"

#include <algorithm>
#include <cmath>

namespace infer {
namespace {

// Patterns are small. Looking no further keeps a sweep linear along any chain.
constexpr int kLongestAffine = 3;
constexpr int kDeepestPolynomial = 6;

Affine take_steps(Match& match, ValueId id, std::optional<Affine> (*as_step)(const Match&, const Node*)) {
  Affine whole{id};
  for (int count = 0; count < kLongestAffine && match.is_private(whole.x); ++count) {
    const Node* node = match.producer(whole.x);
    const std::optional<Affine> step = as_step(match, node);
    if (!step) break;
    match.take(*node);
    whole = {step->x, step->scale * whole.scale, step->shift * whole.scale + whole.shift};
  }
  return whole;
}

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> combine(BinaryOp op, Cubic a, const Cubic& b) {
  const bool by_number = b == Cubic{b[0]};
  switch (op) {
    case BinaryOp::kAdd:
    case BinaryOp::kSub:
      for (size_t index = 0; index < a.size(); ++index) a[index] += op == BinaryOp::kAdd ? b[index] : -b[index];
      return a;
    case BinaryOp::kMul: return multiply(a, b);
    case BinaryOp::kDiv: return by_number && b[0] != 0 ? multiply(a, {1 / b[0]}) : std::nullopt;
    case BinaryOp::kPow: {
      const std::optional<Cubic> square = by_number ? multiply(a, a) : std::nullopt;
      if (square && b[0] == 3) return multiply(*square, a);
      return b[0] == 2 ? square : std::nullopt;
    }
    default: return std::nullopt;
  }
}

std::optional<Cubic> take_terms(Match& match, ValueId id, ValueId x, int depth) {
  if (id == x) return Cubic{0, 1};
  if (const std::optional<double> number = scalar_beside(match, id, x)) return Cubic{*number};
  if (depth == kDeepestPolynomial) return std::nullopt;
  const Found<Binary> binary = match.take<Binary>(id);
  if (!binary || !binary->activation.is_none()) return std::nullopt;
  const std::optional<Cubic> a = take_terms(match, binary.input(0), x, depth + 1);
  const std::optional<Cubic> b = a ? take_terms(match, binary.input(1), x, depth + 1) : std::nullopt;
  return a && b ? combine(binary->op, *a, *b) : std::nullopt;
}

}  // namespace

bool fits_float32(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBfloat16;
}

bool is_near(double found, double exact, DType dtype) {
  const double tolerance = dtype == DType::kFloat32 ? 2e-5 : dtype == DType::kFloat16 ? 1.5e-3 : 1e-2;
  return std::abs(found - exact) <= tolerance * std::abs(exact);
}

Found<Binary> as_binary(const Node* node, BinaryOp op) {
  const Found<Binary> found = Found<Binary>::at(node);
  return found && found->op == op && found->activation.is_none() ? found : Found<Binary>();
}

Found<Unary> as_unary(const Node* node, UnaryOp op) {
  const Found<Unary> found = Found<Unary>::at(node);
  return found && found->op == op ? found : Found<Unary>();
}

std::array<std::pair<ValueId, ValueId>, 2> both_orders(const Node& node) {
  return {{{node.inputs[0], node.inputs[1]}, {node.inputs[1], node.inputs[0]}}};
}

std::optional<double> scalar_beside(const Match& match, ValueId id, ValueId other) {
  const std::optional<double> number = match.scalar(id);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  const Shape* shape = match.shape(other);
  return match.constant(id)->rank() <= (shape != nullptr ? rank_of(*shape) : 0) ? number : std::nullopt;
}

std::optional<Affine> as_affine(const Match& match, const Node* node) {
  const Found<Binary> binary = Found<Binary>::at(node);
  if (!binary || !binary->activation.is_none() || !fits_float32(match.dtype(node->outputs[0]))) return std::nullopt;
  for (const auto& [x, other] : both_orders(*node)) {
    const std::optional<double> number = scalar_beside(match, other, x);
    if (!number) continue;
    const bool x_first = x == binary.input(0);
    if (binary->op == BinaryOp::kAdd) return Affine{x, 1, *number};
    if (binary->op == BinaryOp::kSub) return x_first ? Affine{x, 1, -*number} : Affine{x, -1, *number};
    if (binary->op == BinaryOp::kMul) return Affine{x, *number, 0};
    if (binary->op == BinaryOp::kDiv && x_first && *number != 0) return Affine{x, 1 / *number, 0};
  }
  return std::nullopt;
}

std::optional<Affine> as_scaling(const Match& match, const Node* node) {
  const std::optional<Affine> affine = as_affine(match, node);
  return affine && affine->shift == 0 ? affine : std::nullopt;
}

Affine take_affine(Match& match, ValueId id) { return take_steps(match, id, as_affine); }

Affine take_scaling(Match& match, ValueId id) { return take_steps(match, id, as_scaling); }

std::optional<Cubic> take_polynomial(Match& match, ValueId id, ValueId x) { return take_terms(match, id, x, 0); }

std::optional<Reduction> take_reduction(Match& match, ReduceOp op, ValueId id) {
  const Found<Reduce> reduce = match.take<Reduce>(id);
  if (!reduce || reduce->op != op || !reduce->keep_dims) return std::nullopt;
  const Tensor* axes = match.constant(reduce.input(1));
  if (axes == nullptr || axes->size() == 0) return std::nullopt;
  Reduction reduction{reduce.input(0), to_vector<int64_t>(*axes)};
  const Shape* shape = match.shape(reduction.x);
  for (int64_t& axis : reduction.axes) {
    if (axis >= 0 && shape == nullptr) return std::nullopt;
    if (axis >= 0) axis -= rank_of(*shape);
  }
  std::ranges::sort(reduction.axes);
  return reduction;
}

bool is_float32_coefficient(double value) { return value == 0 || std::isnormal(static_cast<float>(value)); }

}  // namespace infer
