#include <algorithm>
#include <array>
#include <cmath>

#include "layers/elementwise.h"
#include "layers/operand_checks.h"

namespace infer {
namespace {

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }

// Exact where doubles would not be, and wrapping where signed arithmetic would overflow.
template <class T>
T apply_to_integer(const Unary& layer, T x) {
  const auto negated = static_cast<T>(0 - static_cast<uint64_t>(x));
  switch (layer.op) {
    case UnaryOp::kAbs: return x > 0 ? x : std::is_signed_v<T> ? negated : x;
    case UnaryOp::kNeg: return negated;
    default: return ~x;
  }
}

template <class T>
void evaluate_integers(const Unary& layer, Evaluation& node) {
  std::vector<T> values = node.read<T>(0);
  for (T& value : values) value = apply_to_integer(layer, value);
  node.write(0, values);
}

}  // namespace

double Unary::operator()(double x) const {
  using enum UnaryOp;
  switch (op) {
    case kAbs: return std::fabs(x);
    case kNeg: return -x;
    case kSign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case kShrink: return x < -alpha ? x + beta : x > alpha ? x - beta : 0;
    case kErf: return std::erf(x);
    case kCeil: return std::ceil(x);
    case kFloor: return std::floor(x);
    case kRound: return std::nearbyint(x);
    case kReciprocal: return 1 / x;
    case kSqrt: return std::sqrt(x);
    case kExp: return std::exp(x);
    case kExpm1: return std::expm1(x);
    case kLog: return std::log(x);
    case kLog1p: return std::log1p(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    case kTan: return std::tan(x);
    case kAsin: return std::asin(x);
    case kAcos: return std::acos(x);
    case kAtan: return std::atan(x);
    case kSinh: return std::sinh(x);
    case kCosh: return std::cosh(x);
    case kAsinh: return std::asinh(x);
    case kAcosh: return std::acosh(x);
    case kAtanh: return std::atanh(x);
    case kSoftplus: return softplus(x);
    case kSoftsign: return x / (1 + std::fabs(x));
    case kMish: return x * std::tanh(softplus(x));
    case kElu: return x < 0 ? alpha * std::expm1(x) : x;
    case kCelu: return x < 0 ? alpha * std::expm1(x / alpha) : x;
    case kSelu: return beta * (x < 0 ? alpha * std::expm1(x) : x);
    case kThresholdedRelu: return x > alpha ? x : 0;
    case kIsNan: return std::isnan(x) ? 1 : 0;
    case kIsInf: return std::isinf(x) && (x < 0 ? alpha : beta) != 0 ? 1 : 0;
    case kNot: return x == 0 ? 1 : 0;
    case kBitwiseNot: break;
  }
  return -1 - x;
}

std::string_view Unary::name() const {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"Abs",        "Neg",      "Sign",     "Shrink",    "Erf",  "Ceil",  "Floor", "Round",
       "Reciprocal", "Sqrt",     "Exp",      "Expm1",     "Log",  "Log1p", "Sin",   "Cos",
       "Tan",        "Asin",     "Acos",     "Atan",      "Sinh", "Cosh",  "Asinh", "Acosh",
       "Atanh",      "Softplus", "Softsign", "Mish",      "Elu",  "Celu",  "Selu",  "ThresholdedRelu",
       "IsNaN",      "IsInf",    "Not",      "BitwiseNot"});
  static_assert(kNames.size() == static_cast<size_t>(UnaryOp::kBitwiseNot) + 1);
  return kNames.at(static_cast<size_t>(op));
}

void Unary::infer_types(Inference& node) const {
  node.require_same_dtype({0});
  const DType dtype = node.dtype(0);
  if (op == UnaryOp::kNot) {
    require(dtype == DType::kBool, "expected bool, found {}", dtype);
  } else if (op == UnaryOp::kBitwiseNot) {
    require(is_integer(dtype), "expected integers, found {}", dtype);
  } else if (op <= UnaryOp::kErf) {
    require(is_float(dtype) || is_integer(dtype), "expected numbers, found {}", dtype);
  } else {
    require_floats(dtype);
  }
  node.set_dtype(0, op == UnaryOp::kIsNan || op == UnaryOp::kIsInf ? DType::kBool : dtype);
}

void Unary::infer_shapes(Inference& node) { node.set_shape(0, node.shape(0)); }

void Unary::evaluate(Evaluation& node) const {
  const DType dtype = node.input(0).dtype();
  if (is_integer(dtype) && (op == UnaryOp::kAbs || op == UnaryOp::kNeg || op == UnaryOp::kBitwiseNot)) {
    return is_signed_integer(dtype) ? evaluate_integers<int64_t>(*this, node)
                                    : evaluate_integers<uint64_t>(*this, node);
  }
  std::vector<double> values = node.read<double>(0);
  for (double& value : values) value = (*this)(value);
  node.write(0, values);
}

void Unary::describe(Params& params) const {
  if (alpha != 0) params.add("alpha", alpha);
  if (beta != 0) params.add("beta", beta);
}

}  // namespace infer
