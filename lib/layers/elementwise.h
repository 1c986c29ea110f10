#pragma once

#include "core/activation.h"
#include "graph/layer.h"

// Layers whose results each depend on one element of every input. Inputs broadcast as in NumPy.
namespace infer {

enum class UnaryOp : uint8_t {
  // Of any number.
  kAbs,
  kNeg,
  kSign,
  kShrink,  ///< x + beta below -alpha, x - beta above alpha, else 0.
  kErf,
  // Of floats.
  kCeil,
  kFloor,
  kRound,  ///< Ties to even.
  kReciprocal,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  kSoftplus,
  kSoftsign,
  kMish,
  kElu,              ///< alpha * (exp(x) - 1) below 0.
  kCelu,             ///< alpha * (exp(x / alpha) - 1) below 0.
  kSelu,             ///< beta times Elu.
  kThresholdedRelu,  ///< x above alpha, else 0.
  // From floats to bool.
  kIsNan,
  kIsInf,  ///< Finds -inf unless alpha is 0, and +inf unless beta is.
  // Of bool, and of integers.
  kNot,
  kBitwiseNot,
};

/// A function of one element that is no Activation.
struct Unary {
  static constexpr std::string_view kType = "Unary";

  UnaryOp op = UnaryOp::kAbs;
  float alpha = 0;
  float beta = 0;

  /// The function on real numbers; true is 1.
  double operator()(double x) const;

  std::string_view name() const;
  void infer_types(Inference& node) const;
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

enum class BinaryOp : uint8_t {
  // Of numbers. Integers wrap, and give 0 when divided by 0.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,  ///< NaN wins, here and in kMax.
  kMax,
  kPRelu,  ///< a * b where a is negative, else a.
  kPow,    ///< The exponent may have another type.
  kMod,    ///< Has the sign of b.
  kFmod,   ///< Has the sign of a.
  // Comparisons, which give bool.
  kEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  // Of bool.
  kAnd,
  kOr,
  kXor,
  // Of integers.
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kShiftLeft,
  kShiftRight,
};

constexpr bool is_comparison(BinaryOp op) { return op >= BinaryOp::kEqual && op <= BinaryOp::kGreaterOrEqual; }

/// activation(a op b). Inputs: a, b.
struct Binary {
  static constexpr std::string_view kType = "Binary";

  BinaryOp op = BinaryOp::kAdd;
  Activation activation;  ///< Only for a float result.

  std::string_view name() const;
  void infer_types(Inference& node) const;
  static void infer_shapes(Inference& node);
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

/// Inputs: condition, the values where it holds, the values elsewhere.
struct Where {
  static constexpr std::string_view kType = "Where";

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
  static DType precision(const Inference& node) { return node.dtype(1); }
};

/// min(max(x, low), high). Inputs: x, and the optional single values low and high.
struct Clip {
  static constexpr std::string_view kType = "Clip";

  static void infer_types(Inference& node);
  static void infer_shapes(Inference& node);
  static void evaluate(Evaluation& node);
};

}  // namespace infer
