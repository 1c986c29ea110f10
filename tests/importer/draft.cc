#include "tests/importer/draft.h"

#include <doctest/doctest.h>

#include <sstream>

#include "core/convert.h"
#include "importers/onnx/tensor_proto.h"
#include "tests/support/harness.h"
#include "tests/support/scratch.h"

namespace infer::test {
namespace {

using onnx::AttributeProto;

Strings words_of(const std::string& text) {
  Strings words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words.push_back(word == "_" ? "" : word);
  return words;
}

void write(const Setting& setting, AttributeProto& proto) {
  // In the order of the alternatives.
  constexpr std::array kTypes = {AttributeProto::INT,  AttributeProto::FLOAT,  AttributeProto::STRING,
                                 AttributeProto::INTS, AttributeProto::FLOATS, AttributeProto::STRINGS,
                                 AttributeProto::GRAPH};
  proto.set_name(setting.name);
  proto.set_type(kTypes.at(setting.value.index()));
  if (const auto* value = std::get_if<int>(&setting.value)) proto.set_i(*value);
  if (const auto* value = std::get_if<float>(&setting.value)) proto.set_f(*value);
  if (const auto* value = std::get_if<std::string>(&setting.value)) proto.set_s(*value);
  if (const auto* list = std::get_if<Integers>(&setting.value)) proto.mutable_ints()->Add(list->begin(), list->end());
  if (const auto* list = std::get_if<Floats>(&setting.value)) proto.mutable_floats()->Add(list->begin(), list->end());
  if (const auto* list = std::get_if<Strings>(&setting.value)) proto.mutable_strings()->Add(list->begin(), list->end());
  if (const auto* graph = std::get_if<onnx::GraphProto>(&setting.value)) *proto.mutable_g() = *graph;
}

}  // namespace

Draft& Draft::input(const std::string& name, DType dtype, const Shape& shape) {
  onnx::ValueInfoProto& value = *proto.add_input();
  value.set_name(name);
  auto& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int32_t>(dtype));
  onnx::TensorShapeProto& sizes = *type.mutable_shape();
  for (const int64_t size : shape) sizes.add_dim()->set_dim_value(size);
  return *this;
}

Draft& Draft::constant(const std::string& name, const Tensor& contents) {
  onnx::TensorProto& tensor = *proto.add_initializer();
  tensor.set_name(name);
  onnx_import::encode_tensor(contents, tensor);
  return *this;
}

Draft& Draft::node(const std::string& text, const std::vector<Setting>& attributes) {
  onnx::NodeProto& node = *proto.add_node();
  const Strings words = words_of(text);
  const auto equals = std::find(words.begin(), words.end(), "=");
  node.mutable_output()->Add(words.begin(), equals);
  node.mutable_input()->Add(equals + 2, words.end());
  const size_t dot = equals[1].rfind('.');
  node.set_op_type(equals[1].substr(dot + 1));
  if (dot != std::string::npos) node.set_domain(equals[1].substr(0, dot));
  for (const Setting& setting : attributes) write(setting, *node.add_attribute());
  return *this;
}

onnx::GraphProto Draft::graph(const std::string& outputs) const {
  onnx::GraphProto graph = proto;
  for (const std::string& name : words_of(outputs)) graph.add_output()->set_name(name);
  return graph;
}

onnx::ModelProto Draft::model(const std::string& outputs, int opset) const {
  onnx::ModelProto model;
  model.set_ir_version(10);
  model.add_opset_import()->set_version(opset);
  onnx::OperatorSetIdProto& ml = *model.add_opset_import();
  ml.set_domain("ai.onnx.ml");
  ml.set_version(3);
  *model.mutable_graph() = graph(outputs);
  return model;
}

onnx::FunctionProto Draft::function(const std::string& name, const std::string& outputs) const {
  onnx::FunctionProto function;
  function.set_domain("local");
  function.set_name(name);
  for (const auto& input : proto.input()) function.add_input(input.name());
  for (const std::string& output : words_of(outputs)) function.add_output(output);
  *function.mutable_node() = proto.node();
  return function;
}

Model load(const std::string& bytes) { return Model::load(Scratch().write("model.onnx", bytes)); }

std::vector<Value> run(const onnx::ModelProto& model, const std::vector<Value>& inputs) {
  const Model loaded = load(model);
  std::vector<Value> results = Session(loaded).run(inputs);
  const std::vector<Value> reference = Session(loaded, {.backend = "ref"}).run(inputs);
  for (size_t index = 0; index < results.size(); ++index) {
    if (!results[index].is_tensor()) continue;
    const Tensor& got = results[index].tensor();
    const Tensor& want = reference[index].tensor();
    CHECK((identical(got, want) || difference(got, want).empty()));
  }
  return results;
}

Tensor floats(const Floats& values, Shape shape) {
  if (shape == Shape{-1}) shape = {std::ssize(values)};
  return Tensor::of(std::move(shape), values);
}

Tensor strings(const Strings& values) { return Tensor::of({std::ssize(values)}, values); }
Tensor integer(int64_t value) { return Tensor::of<int64_t>({}, {value}); }
Tensor boolean(bool value) { return Tensor::of<bool>({}, {value}); }
Floats floats_in(const Value& value) { return to_vector<float>(value.tensor()); }

Strings strings_in(const Value& value) {
  const auto values = value.tensor().values<std::string>();
  return {values.begin(), values.end()};
}

}  // namespace infer::test
