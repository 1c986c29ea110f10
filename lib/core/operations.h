#pragma once

#include <cstdint>

// What elementwise and reducing layers can compute, named once for them and for their kernels.
namespace infer {

/// alpha and beta are the parameters of the layer.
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

enum class ReduceOp : uint8_t { kSum, kMean, kProd, kMin, kMax, kL1, kL2, kSumSquare, kLogSum, kLogSumExp };

}  // namespace infer
