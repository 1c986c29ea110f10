#pragma once

#include <array>
#include <optional>

#include "layers/elementwise.h"
#include "layers/reduce.h"
#include "passes/rewriter.h"

// Exporters spell one formula in many ways. These read an expression for what it computes, whatever the order of its
// operands and wherever its constants stand. Those that are given a mutable Match take the nodes that they read.
namespace infer {

/// Whether float32 coefficients can stand for constants of this type.
bool fits_float32(DType dtype);

/// Whether a constant of this type is `exact`, as far as its precision and the digits that people type allow.
bool is_near(double found, double exact, DType dtype);

/// The node, if it is that operator without an activation. It may be null.
Found<Binary> as_binary(const Node* node, BinaryOp op);
Found<Unary> as_unary(const Node* node, UnaryOp op);

/// A commutative node's operands, in both orders.
std::array<std::pair<ValueId, ValueId>, 2> both_orders(const Node& node);

/// The finite number that `id` holds, if it is a constant that cannot add axes to `other`.
std::optional<double> scalar_beside(const Match& match, ValueId id, ValueId other);

/// x * scale + shift.
struct Affine {
  ValueId x = kNoValue;
  double scale = 1;
  double shift = 0;
};

/// What a node computes, if it is Add, Sub, Mul or Div by a scalar. It may be null.
std::optional<Affine> as_affine(const Match& match, const Node* node);
/// The same, if it only scales.
std::optional<Affine> as_scaling(const Match& match, const Node* node);

/// Follows a value back through the few scalar operations that nothing else reads.
Affine take_affine(Match& match, ValueId id);
/// The same through scalings only.
Affine take_scaling(Match& match, ValueId id);

/// Coefficients, from the constant one up to that of x cubed.
using Cubic = std::array<double, 4>;

/// The value as a polynomial in x, if a small expression makes it one.
std::optional<Cubic> take_polynomial(Match& match, ValueId id, ValueId x);

struct Reduction {
  ValueId x;
  std::vector<int64_t> axes;  ///< Counted from the back, ascending.
};

/// What the value reduces, if it does so by `op` over constant axes, and keeps them.
std::optional<Reduction> take_reduction(Match& match, ReduceOp op, ValueId id);

/// Whether the number survives becoming a float32 coefficient.
bool is_float32_coefficient(double value);

}  // namespace infer
