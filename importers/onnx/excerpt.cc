#include "importers/onnx/excerpt.h"

#include <set>

#include "core/fail.h"
#include "importers/onnx/model_file.h"
#include "importers/onnx/node_order.h"
#include "importers/onnx/tensor_proto.h"

namespace infer {
namespace {

using namespace onnx_import;

/// Gives the copy of a part of a model the tensors' data, which the parsed model leaves in its files.
struct Filler {
  ModelFile& file;

  void fill(const onnx::TensorProto& original, onnx::TensorProto& copy) const {
    copy.Clear();
    encode_tensor(file.tensor(original), copy);
    copy.set_name(original.name());
  }
  void fill(const onnx::SparseTensorProto& original, onnx::SparseTensorProto& copy) const {
    fill(original.values(), *copy.mutable_values());
    fill(original.indices(), *copy.mutable_indices());
  }
  void fill(const onnx::AttributeProto& original, onnx::AttributeProto& copy) const {
    if (original.has_t()) fill(original.t(), *copy.mutable_t());
    if (original.has_sparse_tensor()) fill(original.sparse_tensor(), *copy.mutable_sparse_tensor());
    if (!original.has_g()) return;
    fill_all(original.g().node(), *copy.mutable_g()->mutable_node());
    fill_all(original.g().initializer(), *copy.mutable_g()->mutable_initializer());
    fill_all(original.g().sparse_initializer(), *copy.mutable_g()->mutable_sparse_initializer());
  }
  void fill(const onnx::NodeProto& original, onnx::NodeProto& copy) const {
    fill_all(original.attribute(), *copy.mutable_attribute());
  }
  void fill(const onnx::FunctionProto& original, onnx::FunctionProto& copy) const {
    fill_all(original.node(), *copy.mutable_node());
  }

  template <class List>
  void fill_all(const List& originals, List& copies) const {
    for (int i = 0; i < originals.size(); ++i) fill(originals[i], copies[i]);
  }
  template <class Part>
  void copy(const Part& original, Part* copy) const {
    fill(original, *copy = original);
  }
};

using Names = std::set<std::string_view>;

/// A tensor gets its very shape; anything else keeps what the model declares of it.
void declare(const NamedValue& named, const google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& declared,
             onnx::ValueInfoProto& info) {
  info.set_name(named.name);
  if (!named.value.is_tensor()) {
    for (const auto& original : declared) {
      if (original.name() == named.name) info = original;
    }
    return;
  }
  auto* type = info.mutable_type()->mutable_tensor_type();
  type->set_elem_type(static_cast<int>(named.value.tensor().dtype()));
  auto* shape = type->mutable_shape();
  for (const int64_t size : named.value.tensor().shape()) shape->add_dim()->set_dim_value(size);
}

/// In running order. `read` gains all that they read.
std::vector<const onnx::NodeProto*> nodes_behind(const onnx::GraphProto& graph, std::string_view output,
                                                 const Names& known, Names& read) {
  const auto is_needed = [&](const std::string& name) {
    return name == output || (!name.empty() && read.contains(name) && !known.contains(name));
  };
  std::vector<const onnx::NodeProto*> nodes;
  const std::vector<int> order = running_order(graph.node());
  for (auto position = order.rbegin(); position != order.rend(); ++position) {
    const onnx::NodeProto& node = graph.node(*position);
    if (std::ranges::none_of(node.output(), is_needed)) continue;
    nodes.push_back(&node);
    std::vector<std::string_view> names;
    append_reads(node, names);
    read.insert(names.begin(), names.end());
  }
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace

std::optional<Excerpt> excerpt_of(const std::string& path, const NamedValue& output,
                                  const std::vector<NamedValue>& known) {
  constexpr int64_t kInitializersNeedNoInputs = 4;
  ModelFile file(path, read_file(path));
  const onnx::GraphProto& whole = file.proto().graph();
  Names known_names;
  for (const NamedValue& value : known) known_names.insert(value.name);
  Names missing;
  const std::vector<const onnx::NodeProto*> nodes = nodes_behind(whole, output.name, known_names, missing);
  if (nodes.empty()) return std::nullopt;

  const Filler filler{file};
  onnx::ModelProto model;
  model.set_ir_version(std::max(file.proto().ir_version(), kInitializersNeedNoInputs));
  model.set_producer_name("infer");
  *model.mutable_opset_import() = file.proto().opset_import();
  for (const auto& function : file.proto().functions()) filler.copy(function, model.add_functions());
  onnx::GraphProto& part = *model.mutable_graph();
  part.set_name("excerpt");
  for (const onnx::NodeProto* node : nodes) {
    filler.copy(*node, part.add_node());
    for (const std::string& name : node->output()) missing.erase(name);
  }
  Excerpt excerpt;
  for (const NamedValue& value : known) {
    if (missing.erase(value.name) != 0) declare(excerpt.inputs.emplace_back(value), whole.input(), *part.add_input());
  }
  for (const auto& tensor : whole.initializer()) {
    if (missing.erase(tensor.name()) != 0) filler.copy(tensor, part.add_initializer());
  }
  for (const auto& tensor : whole.sparse_initializer()) {
    if (missing.erase(tensor.values().name()) != 0) filler.copy(tensor, part.add_sparse_initializer());
  }
  declare(output, whole.output(), *part.add_output());
  require(model.ByteSizeLong() <= INT32_MAX, "the nodes that give \"{}\" have more weights than one file can hold",
          output.name);
  excerpt.bytes = model.SerializeAsString();
  return excerpt;
}

}  // namespace infer
