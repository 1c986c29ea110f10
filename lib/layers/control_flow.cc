#include "layers/control_flow.h"

#include <limits>

#include "graph/graph.h"
#include "layers/refusal.h"
#include "layers/tensor_stack.h"

namespace infer {
namespace {

const Fact& body_output(const Inference& node, size_t body, size_t index) {
  const Graph& graph = node.bodies()[body];
  return graph.fact(graph.outputs[index]);
}

bool is_typed(const Fact& fact) { return fact.type != ValueType{}; }

const Refusal* refusal_of(const Graph& body) {
  return body.nodes.size() == 1 ? body.nodes[0].layer.as<Refusal>() : nullptr;
}

void require_single(const Fact& fact, DType dtype, std::string_view what) {
  if (!is_typed(fact)) return;
  require(fact.type == ValueType{dtype}, "{} must be a tensor of {}, but is a {} of {}", what, dtype,
          name(fact.type.kind), fact.type.dtype);
  if (!fact.shape) return;
  require(may_equal(element_count(*fact.shape), 1), "{} must be a single value, but has the shape {}", what,
          show(*fact.shape));
}

bool is_true(const Tensor& condition) { return to_scalar<int64_t>(condition) != 0; }

std::vector<Value> inputs_from(const Evaluation& node, size_t first) {
  std::vector<Value> values;
  for (size_t index = first; index < node.input_count(); ++index) values.push_back(node.input_value(index));
  return values;
}

void set_outputs(Evaluation& node, std::vector<Value> values) {
  for (size_t index = 0; index < values.size(); ++index) node.set_output(index, std::move(values[index]));
}

/// For a layer whose outputs are `carried` values followed by stacks.
void infer_loop_types(Inference& node, size_t first_input, size_t first_result, size_t carried) {
  for (size_t index = 0; index < node.output_count(); ++index) {
    const Fact& result = body_output(node, 0, first_result + index);
    node.set_type(index, result.type);
    if (index >= carried) {
      require(result.type.is_tensor(), "only tensors can be stacked, not a {}", name(result.type.kind));
      continue;
    }
    // An empty sequence has no element type, and an optional may be carried on as what it holds.
    const ValueType& first = node.input(first_input + index).type;
    if (!is_typed(result) || first.dtype == DType::kUndefined) continue;
    const bool optional = first.kind == ValueKind::kOptional || result.type.kind == ValueKind::kOptional;
    require(first.dtype == result.type.dtype && (optional || first.kind == result.type.kind),
            "carried value {} starts as a {} of {}, but the body gives a {} of {}", index, name(first.kind),
            first.dtype, name(result.type.kind), result.type.dtype);
  }
}

void set_shape_if_known(Inference& node, size_t index, const std::optional<Shape>& shape) {
  if (shape) node.set_shape(index, *shape);
}

std::optional<Shape> stacked_shape(std::optional<Shape> shape, int64_t axis, int64_t count) {
  if (shape) shape->insert(shape->begin() + normalize_axis(axis, rank_of(*shape) + 1), count);
  return shape;
}

/// One for each of the node's last outputs.
std::vector<TensorStack> empty_stacks(const Evaluation& node, const std::vector<Shape>& layer_hints) {
  std::vector<TensorStack> stacks;
  stacks.reserve(layer_hints.size());
  size_t output = node.output_count() - layer_hints.size();
  for (const Shape& hint : layer_hints) stacks.emplace_back(node.output_dtype(output++), hint);
  return stacks;
}

/// Scans the first `count` slices. `operands` are the node's inputs.
std::vector<Value> run_scan(const Scan& scan, const Evaluation& node, const std::vector<Value>& operands,
                            int64_t count) {
  std::vector<TensorStack> stacks = empty_stacks(node, scan.layer_hints);
  std::vector<Value> arguments = operands;
  for (int64_t turn = 0; turn < count; ++turn) {
    check_deadline();
    size_t position = scan.state_count;
    for (const auto& [axis, backwards] : scan.inputs) {
      const Tensor& whole = operands[position].tensor();
      arguments[position++] = layer_of(whole, normalize_axis(axis, whole.rank()), backwards ? count - 1 - turn : turn);
    }
    std::vector<Value> results = node.bodies().run(0, arguments);
    for (size_t index = 0; index < stacks.size(); ++index)
      stacks[index].push(results[scan.state_count + index].tensor());
    std::move(results.begin(), results.end() - std::ssize(stacks), arguments.begin());
  }
  arguments.resize(scan.state_count);
  for (size_t index = 0; index < stacks.size(); ++index) {
    arguments.emplace_back(stacks[index].stacked(scan.outputs[index].axis, scan.outputs[index].backwards));
  }
  return arguments;
}

/// The size that the scanned tensors share on their axes. `shape_at` gives an operand's shape, if that is known.
template <class ShapeAt>
int64_t scan_length(const Scan& scan, const ShapeAt& shape_at) {
  int64_t length = kUnknown;
  for (size_t index = 0; index < scan.inputs.size(); ++index) {
    const std::optional<Shape> shape = shape_at(scan.state_count + index);
    if (!shape) continue;
    const int64_t size = (*shape)[normalize_axis(scan.inputs[index].axis, rank_of(*shape))];
    require(may_equal(size, length), "the scanned inputs must have one length, but have {} and {}", length, size);
    length = std::max(length, size);
  }
  return length;
}

int64_t length_of(const Scan& scan, const std::vector<Value>& operands) {
  return scan_length(scan, [&](size_t index) { return operands[index].tensor().shape(); });
}

Tensor padded_with_zeros(const Tensor& stack, int64_t length) {
  Shape shape = stack.shape();
  shape[0] = length;
  Tensor padded = zeros(stack.dtype(), std::move(shape));
  copy_elements(stack, 0, padded, 0, stack.size());
  return padded;
}

}  // namespace

std::optional<Shape> either_shape(const std::optional<Shape>& a, const std::optional<Shape>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Shape shape = *a;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != (*b)[axis]) shape[axis] = kUnknown;
  }
  return shape;
}

void If::infer_types(Inference& node) {
  require_single(node.input(0), DType::kBool, "the condition");
  const Refusal* refusal = refusal_of(node.bodies()[0]);
  if (refusal != nullptr && refusal_of(node.bodies()[1]) != nullptr) {
    fail(ErrorKind::kInvalid, "neither branch can run: {}", refusal->reason);
  }
  for (size_t index = 0; index < node.output_count(); ++index) {
    const Fact& a = body_output(node, 0, index);
    const Fact& b = body_output(node, 1, index);
    require(!is_typed(a) || !is_typed(b) || a.type == b.type,
            "the branches must give one type, but output {} is a {} of {} or a {} of {}", index, name(a.type.kind),
            a.type.dtype, name(b.type.kind), b.type.dtype);
    node.set_type(index, is_typed(a) ? a.type : b.type);
  }
}

void If::infer_shapes(Inference& node) {
  for (size_t index = 0; index < node.output_count(); ++index) {
    const Fact& a = body_output(node, 0, index);
    const Fact& b = body_output(node, 1, index);
    // A branch without types never gives a result.
    set_shape_if_known(node, index, either_shape((is_typed(a) ? a : b).shape, (is_typed(b) ? b : a).shape));
  }
}

void If::evaluate(Evaluation& node) {
  set_outputs(node, node.bodies().run(is_true(node.input(0)) ? 0 : 1, inputs_from(node, 1)));
}

void Loop::infer_types(Inference& node) const {
  if (node.has_input(0)) require_single(node.input(0), DType::kInt64, "the number of turns");
  if (node.has_input(1)) require_single(node.input(1), DType::kBool, "the condition");
  require_single(body_output(node, 0, 0), DType::kBool, "the body's condition");
  infer_loop_types(node, 2, 1, carried_count);
}

void Loop::infer_shapes(Inference& node) const {
  for (size_t index = 0; index < node.output_count(); ++index) {
    const std::optional<Shape>& result = body_output(node, 0, 1 + index).shape;
    set_shape_if_known(
        node, index,
        index < carried_count ? either_shape(node.input(2 + index).shape, result) : stacked_shape(result, 0, kUnknown));
  }
}

void Loop::evaluate(Evaluation& node) const {
  const int64_t turns = node.has_input(0) ? to_scalar<int64_t>(node.input(0)) : std::numeric_limits<int64_t>::max();
  // Given only a number of turns it is a for loop, whose body's condition means nothing.
  const bool counts_only = node.has_input(0) && !node.has_input(1);
  bool condition = !node.has_input(1) || is_true(node.input(1));
  std::vector<TensorStack> stacks = empty_stacks(node, layer_hints);
  std::vector<Value> arguments = inputs_from(node, 2);
  arguments.insert(arguments.begin(), 2, Value());
  for (int64_t turn = 0; turn < turns && (condition || counts_only); ++turn) {
    check_deadline();
    arguments[0] = Tensor::of<int64_t>(turn_shape, {turn});
    arguments[1] = Tensor::of<bool>(condition_shape, {condition});
    std::vector<Value> results = node.bodies().run(0, arguments);
    condition = is_true(results[0].tensor());
    for (size_t index = 0; index < stacks.size(); ++index)
      stacks[index].push(results[1 + carried_count + index].tensor());
    std::move(results.begin() + 1, results.end() - std::ssize(stacks), arguments.begin() + 2);
  }
  for (size_t index = 0; index < carried_count; ++index) node.set_output(index, std::move(arguments[2 + index]));
  for (size_t index = 0; index < stacks.size(); ++index)
    node.set_output(carried_count + index, stacks[index].stacked());
}

void Scan::infer_types(Inference& node) const { infer_loop_types(node, 0, 0, state_count); }

void Scan::infer_shapes(Inference& node) const {
  const int64_t length = scan_length(*this, [&](size_t index) { return node.input(index).shape; });
  for (size_t index = 0; index < node.output_count(); ++index) {
    const std::optional<Shape>& result = body_output(node, 0, index).shape;
    set_shape_if_known(node, index,
                       index < state_count ? either_shape(node.input(index).shape, result)
                                           : stacked_shape(result, outputs[index - state_count].axis, length));
  }
}

void Scan::evaluate(Evaluation& node) const {
  const std::vector<Value> operands = inputs_from(node, 0);
  set_outputs(node, run_scan(*this, node, operands, length_of(*this, operands)));
}

void BatchedScan::infer_types(Inference& node) const { infer_loop_types(node, 1, 0, scan.state_count); }

void BatchedScan::evaluate(Evaluation& node) const {
  std::vector<Value> operands = inputs_from(node, 1);
  const size_t batched_count = scan.state_count + scan.inputs.size();
  const Shape& scanned = node.shape(batched_count);
  require(scanned.size() >= 2, "a scanned input needs a batch and a sequence axis, but has {}", show(scanned));
  const int64_t batch = scanned[0];
  for (size_t index = 0; index <= batched_count; ++index) {
    require(!node.has_input(index) || (!node.shape(index).empty() && node.shape(index)[0] == batch),
            "input {} must have a batch of {}", index, batch);
  }
  std::vector<TensorStack> batches;
  for (size_t index = 0; index < node.output_count(); ++index) {
    const bool is_state = index < scan.state_count;
    Shape hint = is_state ? node.shape(1 + index) : scan.layer_hints[index - scan.state_count];
    is_state ? hint.erase(hint.begin()) : hint.insert(hint.begin(), scanned[1]);
    batches.emplace_back(node.output_dtype(index), std::move(hint));
  }
  for (int64_t entry = 0; entry < batch; ++entry) {
    check_deadline();
    for (size_t index = 0; index < batched_count; ++index) operands[index] = layer_of(node.input(1 + index), 0, entry);
    const int64_t length = length_of(scan, operands);
    const int64_t count = node.has_input(0) ? to_scalar<int64_t>(layer_of(node.input(0), 0, entry)) : length;
    require(count >= 0 && count <= length, "a sequence length must be from 0 to {}, but is {}", length, count);
    const std::vector<Value> results = run_scan(scan, node, operands, count);
    for (size_t index = 0; index < results.size(); ++index) {
      const Tensor& result = results[index].tensor();
      batches[index].push(index < scan.state_count ? result : padded_with_zeros(result, length));
    }
  }
  for (size_t index = 0; index < batches.size(); ++index) node.set_output(index, batches[index].stacked());
}

void SequenceMap::infer_types(Inference& node) {
  const ValueKind kind = node.input(0).type.kind;
  require(kind == ValueKind::kSequence, "input 0 must be a sequence, but is a {}", name(kind));
  for (size_t index = 0; index < node.output_count(); ++index) {
    const ValueType& item = body_output(node, 0, index).type;
    node.set_type(index, {item.dtype, ValueKind::kSequence, item.kind});
  }
}

void SequenceMap::evaluate(Evaluation& node) const {
  const size_t length = node.input_value(0).items().size();
  std::vector<size_t> sequences;
  for (size_t index = 0; index < operand_count; ++index) {
    const Value& operand = node.input_value(index);
    if (operand.kind() != ValueKind::kSequence) continue;
    require(operand.items().size() == length, "the sequences must have one length, but have {} and {}", length,
            operand.items().size());
    sequences.push_back(index);
  }
  std::vector<Value> arguments = inputs_from(node, 0);
  std::vector<std::vector<Value>> outputs(node.output_count());
  uint64_t bytes = 0;
  for (size_t position = 0; position < length; ++position) {
    check_deadline();
    for (const size_t index : sequences) arguments[index] = node.input_value(index).items()[position];
    std::vector<Value> results = node.bodies().run(0, arguments);
    for (size_t index = 0; index < outputs.size(); ++index) {
      check_memory(bytes += results[index].tensor().byte_size(), "its output");
      outputs[index].push_back(std::move(results[index]));
    }
  }
  for (size_t index = 0; index < outputs.size(); ++index)
    node.set_output(index, Value::sequence(std::move(outputs[index])));
}

}  // namespace infer
