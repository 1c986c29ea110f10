// Changes a model as a model. Changed bytes seldom get past the parser, let alone as far as a kernel.

#include <onnx.pb.h>

#include <algorithm>
#include <limits>
#include <random>

#include "core/convert.h"
#include "core/shape.h"
#include "importers/onnx/rules.h"
#include "importers/onnx/tensor_proto.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace infer::test {
namespace {

using onnx::AttributeProto;
using onnx::GraphProto;
using onnx::ModelProto;
using onnx::NodeProto;
using onnx::TensorProto;

constexpr uint64_t kLargestTensorBytes = 32 << 10;

class Mutator {
 public:
  explicit Mutator(unsigned seed) : dice_(seed) {}

  int below(size_t count) { return static_cast<int>(dice_() % count); }
  bool one_in(int count) { return below(count) == 0; }

  void change(ModelProto& model) {
    if (one_in(30) && model.opset_import_size() > 0) any(*model.mutable_opset_import()).set_version(7 + below(23));
    change(*model.mutable_graph());
  }

  /// Lends one node's attribute to another, or feeds the last node of `model` into a node of `other`.
  void cross(ModelProto& model, ModelProto other) {
    GraphProto& graph = *model.mutable_graph();
    GraphProto& tail = *other.mutable_graph();
    if (graph.node().empty() || graph.output().empty() || tail.node().empty()) return;
    NodeProto& node = any(*tail.mutable_node());
    if (one_in(2) && node.attribute_size() > 0) {
      *any(*graph.mutable_node()).add_attribute() = any(*node.mutable_attribute());
      return;
    }
    add_prefix(tail, std::to_string(below(1000)));
    if (node.input_size() > 0) node.set_input(0, graph.output(0).name());
    graph.clear_output();
    graph.MergeFrom(tail);
    model.mutable_opset_import()->MergeFrom(other.opset_import());
  }

 private:
  template <class List>
  typename List::value_type& any(List& list) {
    return *(list.begin() + below(list.size()));
  }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }
  /// Drops or repeats an item, or exchanges two.
  template <class List>
  void rearrange(List& list) {
    if (list.empty()) return;
    const int index = below(list.size());
    if (one_in(3)) return list.SwapElements(index, below(list.size()));
    if (one_in(2)) {
      list.erase(list.begin() + index);
      return;
    }
    const auto item = list[index];
    *list.Add() = item;
  }

  int64_t size() { return pick<int64_t>({0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 16, 17, 33}); }
  int64_t integer(int64_t old) {
    constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
    if (one_in(6)) return pick<int64_t>({1 << 16, 1 << 30, INT32_MAX, INT32_MIN, 1LL << 32, 1LL << 62, kMost, ~kMost});
    return one_in(2) ? old % 1000 + pick({-1, 1}) : below(14) - 4;
  }
  float real() {
    using Limits = std::numeric_limits<float>;
    return pick<float>({0, 1, -1, 0.3F, 2.5F, 1e-30F, 1e9F, -1e30F, Limits::infinity(), Limits::quiet_NaN()});
  }

  static void add_prefix(GraphProto& graph, const std::string& prefix) {
    for (NodeProto& node : *graph.mutable_node()) {
      for (auto* names : {node.mutable_input(), node.mutable_output()}) {
        for (std::string& name : *names) name.insert(0, name.empty() ? "" : prefix);
      }
    }
    for (auto* values : {graph.mutable_input(), graph.mutable_output()}) {
      for (onnx::ValueInfoProto& value : *values) value.mutable_name()->insert(0, prefix);
    }
    for (TensorProto& tensor : *graph.mutable_initializer()) tensor.mutable_name()->insert(0, prefix);
  }

  /// Repeats or cuts the data to fit.
  static void reform(TensorProto& proto, DType dtype, const Shape& shape) {
    const Tensor old = onnx_import::decode_tensor(proto);
    const Tensor source = cast(old, dtype);
    Tensor result = zeros(dtype, shape);
    for (int64_t first = 0; source.size() > 0 && first < result.size(); first += source.size()) {
      copy_elements(source, 0, result, first, std::min(source.size(), result.size() - first));
    }
    store(result, proto);
  }

  static void store(const Tensor& tensor, TensorProto& proto) {
    const std::string name = proto.name();
    proto.Clear();
    proto.set_name(name);
    onnx_import::encode_tensor(tensor, proto);
  }

  void change(TensorProto& proto) {
    Tensor tensor = onnx_import::decode_tensor(proto);
    Shape shape = tensor.shape();
    if (one_in(2) && tensor.size() > 0) {
      const int64_t at = below(tensor.size());
      int64_t old = 0;
      read_elements<int64_t>(tensor, at, {&old, 1});
      const Tensor element =
          is_float(tensor.dtype()) ? Tensor::of<float>({}, {real()}) : Tensor::of<int64_t>({}, {integer(old)});
      copy_elements(cast(element, tensor.dtype()), 0, tensor, at);
      return store(tensor, proto);
    }
    if (one_in(6)) return reform(proto, any_dtype(), shape);
    if (shape.empty() || one_in(5)) {
      shape.insert(shape.begin() + below(shape.size() + 1), one_in(2) ? 1 : size());
    } else if (one_in(4)) {
      shape.erase(shape.begin() + below(shape.size()));
    } else {
      any(shape) = size();
    }
    reform(proto, tensor.dtype(), shape);
  }

  DType any_dtype() { return static_cast<DType>(1 + below(one_in(2) ? 11 : 28)); }

  /// Changes a size or a type wherever it occurs, which tends to keep a model valid.
  void change_together(GraphProto& graph) {
    const TensorProto example = any(*graph.mutable_initializer());
    const bool retype = example.dims().empty() || one_in(4);
    const DType dtype = any_dtype();
    const int64_t from = retype ? kUnknown : example.dims(below(example.dims_size()));
    const int64_t to = size();
    for (TensorProto& tensor : *graph.mutable_initializer()) {
      Shape shape = onnx_import::shape_of(tensor);
      std::ranges::replace(shape, from, to);
      const bool retyped = retype && tensor.data_type() == example.data_type();
      reform(tensor, retyped ? dtype : onnx_import::element_type(tensor.data_type()), shape);
    }
  }

  void change(AttributeProto& attribute) {
    if (attribute.has_g()) return change(*attribute.mutable_g());
    if (attribute.has_t()) return change(*attribute.mutable_t());
    if (attribute.has_i()) attribute.set_i(integer(attribute.i()));
    if (attribute.has_f()) attribute.set_f(real());
    if (attribute.has_s()) {
      std::string& text = *attribute.mutable_s();
      const size_t length = text.size();
      text.resize(length + 8);
      text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), length, text.size()));
    }
    rearrange(*attribute.mutable_strings());
    if (one_in(4)) {
      rearrange(*attribute.mutable_ints());
      rearrange(*attribute.mutable_floats());
    } else if (attribute.ints_size() > 0) {
      int64_t& item = any(*attribute.mutable_ints());
      item = integer(item);
    } else if (attribute.floats_size() > 0) {
      any(*attribute.mutable_floats()) = real();
    }
  }

  void change(NodeProto& node) {
    if (node.attribute_size() > 0 && !one_in(3)) return change(any(*node.mutable_attribute()));
    switch (below(5)) {
      case 0: return rearrange(*node.mutable_attribute());
      case 1: return rearrange(*node.mutable_input());
      case 2:
        if (one_in(2)) return node.add_output(std::to_string(dice_()));
        return rearrange(*node.mutable_output());
      case 3:
        if (node.input_size() > 0) any(*node.mutable_input()).clear();
        return;
      default:
        const auto& rules = onnx_import::all_rules();
        const onnx_import::ImportRule& rule = rules[below(rules.size())];
        node.set_op_type(std::string(rule.op_type));
        node.set_domain(std::string(rule.domain));
    }
  }

  void change(GraphProto& graph) {
    if (one_in(12) && graph.input_size() > 0) {
      if (one_in(2)) return rearrange(*graph.mutable_input());
      auto& type = *any(*graph.mutable_input()).mutable_type()->mutable_tensor_type();
      if (one_in(3)) return type.clear_shape();
      for (auto& size : *type.mutable_shape()->mutable_dim())
        size.set_dim_value(one_in(2) ? kUnknown : size.dim_value());
    } else if (one_in(2) && graph.initializer_size() > 0) {
      one_in(3) ? change_together(graph) : change(any(*graph.mutable_initializer()));
    } else if (graph.node_size() > 0) {
      NodeProto& node = any(*graph.mutable_node());
      if (one_in(25) && node.output_size() > 0) return graph.add_output()->set_name(any(*node.mutable_output()));
      change(node);
    }
  }

  std::mt19937 dice_;
};

/// 0 if it does not fit.
size_t serialize(const ModelProto& model, uint8_t* data, size_t max_size) {
  const size_t size = model.ByteSizeLong();
  return size <= max_size && model.SerializeToArray(data, static_cast<int>(size)) ? size : 0;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Mutator mutator(seed);
  ModelProto model;
  if (mutator.one_in(10) || !model.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  try {
    const ScopedLimits limits(kLargestTensorBytes, 0);
    mutator.change(model);
    return serialize(model, data, max_size);
  } catch (const Error&) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                            size_t second_size, uint8_t* data, size_t max_size, unsigned seed) {
  ModelProto model;
  ModelProto other;
  if (!model.ParseFromArray(first, static_cast<int>(first_size)) ||
      !other.ParseFromArray(second, static_cast<int>(second_size))) {
    return 0;
  }
  Mutator(seed).cross(model, std::move(other));
  return serialize(model, data, max_size);
}

}  // namespace infer::test
