#pragma once

#include <cstdint>
#include <string_view>

namespace infer {

/// An elementwise function that other layers can apply to their results.
struct Activation {
  enum class Kind : uint8_t {
    kNone,
    kRelu,
    kLeakyRelu,  ///< alpha is the slope below zero.
    kClip,       ///< min(max(x, alpha), beta)
    kSigmoid,
    kTanh,
    kHardSigmoid,  ///< clip(alpha * x + beta, 0, 1)
    kHardSwish,    ///< x * clip(alpha * x + beta, 0, 1)
    kSilu,         ///< x * sigmoid(alpha * x)
    kGelu,
    kGeluTanh,
  };

  Kind kind = Kind::kNone;
  float alpha = 0;
  float beta = 0;

  bool is_none() const { return kind == Kind::kNone; }
  std::string_view name() const;
  /// The reference. NaN stays NaN.
  double operator()(double x) const;
  bool operator==(const Activation&) const = default;
};

}  // namespace infer
