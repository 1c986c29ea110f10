#pragma once

#include <onnx.pb.h>

#include <variant>

#include "infer/session.h"

// Writes ONNX models for the tests to load.
namespace infer::test {

using Integers = std::vector<int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

struct Setting {
  std::string name;
  std::variant<int, float, std::string, Integers, Floats, Strings, onnx::GraphProto> value;
};

struct Draft {
  Draft& input(const std::string& name, DType dtype = DType::kFloat32, const Shape& shape = {-1});
  Draft& constant(const std::string& name, const Tensor& contents);
  /// As in "y mask = Dropout x _ training", where "_" is omitted. The operator may have its domain in front.
  Draft& node(const std::string& text, const std::vector<Setting>& attributes = {});

  /// `outputs` are names with spaces between them; they get no type.
  onnx::GraphProto graph(const std::string& outputs) const;
  onnx::ModelProto model(const std::string& outputs = "y", int opset = 21) const;
  /// In the domain "local".
  onnx::FunctionProto function(const std::string& name, const std::string& outputs) const;

  onnx::GraphProto proto;
};

Model load(const std::string& bytes);
inline Model load(const onnx::ModelProto& model) { return load(model.SerializeAsString()); }

/// The results of cpu, after checking that its tensors agree with those of ref.
std::vector<Value> run(const onnx::ModelProto& model, const std::vector<Value>& inputs);

Tensor floats(const Floats& values, Shape shape = {-1});
Tensor strings(const Strings& values);
Tensor integer(int64_t value);
Tensor boolean(bool value);
Floats floats_in(const Value& value);
Strings strings_in(const Value& value);

}  // namespace infer::test
