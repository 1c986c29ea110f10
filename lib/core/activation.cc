#include "core/activation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace infer {
namespace {

double clip(double x, double low, double high) { return std::min(std::max(x, low), high); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

std::string_view Activation::name() const {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"None", "Relu", "LeakyRelu", "Clip", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Silu", "Gelu", "GeluTanh"});
  return kNames.at(static_cast<size_t>(kind));
}

double Activation::operator()(double x) const {
  switch (kind) {
    case Kind::kNone: break;
    case Kind::kRelu: return std::max(x, 0.0);
    case Kind::kLeakyRelu: return x < 0 ? alpha * x : x;
    case Kind::kClip: return clip(x, alpha, beta);
    case Kind::kSigmoid: return sigmoid(x);
    case Kind::kTanh: return std::tanh(x);
    case Kind::kHardSigmoid: return clip(alpha * x + beta, 0, 1);
    case Kind::kHardSwish: return x * clip(alpha * x + beta, 0, 1);
    case Kind::kSilu: return x * sigmoid(alpha * x);
    case Kind::kGelu: return 0.5 * x * (1 + std::erf(x / std::numbers::sqrt2));
    case Kind::kGeluTanh:
      return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }
  return x;
}

}  // namespace infer
