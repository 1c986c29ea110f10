#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "infer/value.h"

namespace infer {

/// An input or output as the model declares it.
struct Port {
  std::string name;
  ValueKind kind = ValueKind::kTensor;
  DType dtype = DType::kUndefined;   ///< Of the tensors inside, if this is no tensor itself.
  std::optional<Shape> shape;        ///< None if even the rank is open; -1 for an open size.
  std::vector<std::string> symbols;  ///< By axis: the name of an open size, or empty.
};

/// An ONNX model, read and verified. Immutable; copies are cheap, and any thread may use one.
class Model {
 public:
  /// A model with unsupported operators loads; making a Session of it fails and lists them.
  static Model load(const std::string& path);

  /// The inputs that a run must be given.
  const std::vector<Port>& inputs() const;
  /// Inputs for which the model holds a value. See SessionOptions::overrides.
  const std::vector<Port>& optional_inputs() const;
  const std::vector<Port>& outputs() const;

  struct State;
  /// For infer's own tools; State is not part of the API.
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace infer
