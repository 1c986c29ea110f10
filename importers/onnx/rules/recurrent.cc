#include "layers/recurrent.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "importers/onnx/rules.h"

namespace infer::onnx_import {
namespace {

using Kind = GateFunction::Kind;
using Direction = Recurrent::Direction;

/// Exporters differ in how they capitalise these names.
Kind kind_named(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (int index = 0; index < GateFunction::kKindCount; ++index) {
    const GateFunction function{static_cast<Kind>(index)};
    if (std::ranges::equal(name, function.name(), {}, lower, lower)) return function.kind;
  }
  fail(ErrorKind::kInvalid, "\"{}\" is no activation that a recurrent operator may use", name);
}

/// The values of a list attribute, which go in order to the functions that take one.
class Coefficients {
 public:
  explicit Coefficients(std::vector<float> values) : values_(std::move(values)) {}
  float next(float fallback) { return taken_ < values_.size() ? values_[taken_++] : fallback; }

 private:
  std::vector<float> values_;
  size_t taken_ = 0;
};

std::vector<GateFunction> import_functions(const NodeImport& node) {
  Coefficients alphas(node.reals("activation_alpha"));
  Coefficients betas(node.reals("activation_beta"));
  std::vector<GateFunction> functions;
  for (const std::string& name : node.texts("activations")) {
    const Kind kind = kind_named(name);
    switch (kind) {
      case Kind::kAffine: functions.push_back({kind, alphas.next(1), betas.next(0)}); break;
      case Kind::kScaledTanh: functions.push_back({kind, alphas.next(1), betas.next(1)}); break;
      case Kind::kHardSigmoid: functions.push_back({kind, alphas.next(0.2F), betas.next(0.5F)}); break;
      case Kind::kLeakyRelu: functions.push_back({kind, alphas.next(0.01F)}); break;
      case Kind::kThresholdedRelu:
      case Kind::kElu: functions.push_back({kind, alphas.next(1)}); break;
      default: functions.push_back({kind});
    }
  }
  return functions;
}

template <Recurrent::Cell kCell>
void import_recurrent(NodeImport& node) {
  Recurrent layer{.cell = kCell,
                  .direction = node.choice<Direction>("direction", {{"forward", Direction::kForward},
                                                                    {"reverse", Direction::kReverse},
                                                                    {"bidirectional", Direction::kBoth}}),
                  .hidden_size = node.integer("hidden_size", kUnknown),
                  .batch_first = node.flag("layout"),
                  .functions = import_functions(node),
                  .clip = node.real("clip", std::numeric_limits<float>::infinity()),
                  .linear_before_reset = node.flag("linear_before_reset"),
                  .input_forget = node.flag("input_forget")};
  require(!node.has("hidden_size") || layer.hidden_size >= 0, "hidden_size is negative: {}", layer.hidden_size);
  // RNN's default lists two functions whatever the direction, and some exporters spell it out.
  if (kCell == Recurrent::Cell::kRnn && layer.functions.size() == 2) layer.functions.resize(layer.direction_count());
  node.emit(std::move(layer));
}

constexpr auto kRules = std::to_array<ImportRule>({
    {"GRU", "floats", import_recurrent<Recurrent::Cell::kGru>},
    {"LSTM", "floats", import_recurrent<Recurrent::Cell::kLstm>},
    {"RNN", "floats", import_recurrent<Recurrent::Cell::kRnn>},
});

}  // namespace

ImportRules recurrent_rules() { return kRules; }

}  // namespace infer::onnx_import
