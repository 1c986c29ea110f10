#include "layers/control_flow.h"

#include <array>

#include "graph/infer_facts.h"
#include "importers/onnx/nested_import.h"
#include "importers/onnx/rules.h"

namespace infer::onnx_import {
namespace {

void emit_with_bodies(NestedImport& node, Layer layer, std::vector<ValueId> inputs, size_t result_count) {
  require(node.output_count() <= result_count, "it has {} outputs, but its graph gives {}", node.output_count(),
          result_count);
  const std::vector<ValueId> results = node.add_with_bodies(std::move(layer), std::move(inputs), result_count);
  for (size_t index = 0; index < results.size(); ++index) node.set_output(index, results[index]);
}

/// Values that a body hands on to its next turn.
struct Carried {
  size_t first_input;
  size_t first_output;
  std::vector<std::optional<Shape>> first_shapes;
};

/// A body is imported knowing no carried shape, since one may change from turn to turn. This proves by induction what
/// does not: it assumes the first shapes, and gives up every size or rank that the body does not keep.
void prove_carried_shapes(Graph& body, const Carried& carried) {
  constexpr int kMostRounds = 4;
  std::vector<std::optional<Shape>> shapes = carried.first_shapes;
  const auto assume_shapes = [&] {
    for (size_t index = 0; index < shapes.size(); ++index) {
      body.values[body.inputs[carried.first_input + index]].fact.shape = shapes[index];
    }
    infer_facts(body);
  };
  try {
    for (int round = 0; round < kMostRounds; ++round) {
      assume_shapes();
      const auto assumed = shapes;
      for (size_t index = 0; index < shapes.size(); ++index) {
        shapes[index] = either_shape(shapes[index], body.fact(body.outputs[carried.first_output + index]).shape);
      }
      if (shapes == assumed) return;
    }
  } catch (const Error&) {
    // The first turn would fail, which matters only if there is one.
  }
  std::ranges::fill(shapes, std::nullopt);
  assume_shapes();
}

/// Imports a body whose inputs from `first_input` on are `count` carried values, and gives the likely shapes of the
/// outputs that follow those.
std::vector<Shape> add_loop_body(NestedImport& node, std::vector<Fact> inputs, size_t first_input, size_t first_output,
                                 size_t count) {
  Carried carried{first_input, first_output};
  for (size_t index = 0; index < count; ++index) {
    carried.first_shapes.push_back(std::exchange(inputs[first_input + index].shape, std::nullopt));
  }
  Graph& body = node.add_body("body", inputs);
  require(body.outputs.size() >= first_output + count, "its body must have at least {} outputs, but has {}",
          first_output + count, body.outputs.size());
  prove_carried_shapes(body, carried);

  std::vector<Shape> hints;
  for (auto index = static_cast<int>(first_output + count); index < std::ssize(body.outputs); ++index) {
    const std::optional<Shape>& inferred = body.fact(body.outputs[index]).shape;
    const Shape declared = node.declared_output_shape("body", index).value_or(Shape());
    Shape hint = inferred.value_or(declared);
    for (size_t axis = 0; axis < hint.size(); ++axis) {
      if (hint[axis] == kUnknown)
        hint[axis] = declared.size() == hint.size() ? std::max<int64_t>(declared[axis], 0) : 0;
    }
    hints.push_back(std::move(hint));
  }
  return hints;
}

void import_if(NodeImport& plain) {
  NestedImport& node = NestedImport::of(plain);
  const size_t then_count = node.add_branch("then_branch").outputs.size();
  const size_t else_count = node.add_branch("else_branch").outputs.size();
  require(then_count == else_count, "its branches have {} and {} outputs", then_count, else_count);
  emit_with_bodies(node, If{}, {node.input(0)}, then_count);
}

void import_loop(NodeImport& plain) {
  NestedImport& node = NestedImport::of(plain);
  std::vector<ValueId> inputs = node.inputs();
  inputs.resize(std::max<size_t>(inputs.size(), 2), kNoValue);
  const auto single_shape = [&](int index) {
    return Shape(node.declared_input_shape("body", index).value_or(Shape()).size(), 1);
  };
  Loop loop{.carried_count = inputs.size() - 2, .turn_shape = single_shape(0), .condition_shape = single_shape(1)};
  std::vector<Fact> facts = {{{DType::kInt64}, loop.turn_shape}, {{DType::kBool}, loop.condition_shape}};
  for (size_t index = 2; index < inputs.size(); ++index) facts.push_back(node.fact(node.input(index)));
  loop.layer_hints = add_loop_body(node, std::move(facts), 2, 1, loop.carried_count);
  const size_t result_count = loop.carried_count + loop.layer_hints.size();
  emit_with_bodies(node, std::move(loop), std::move(inputs), result_count);
}

std::vector<Scan::Walk> import_walks(const NodeImport& node, size_t count, std::string_view axes_name,
                                     std::string_view directions_name) {
  const auto list = [&](std::string_view name) {
    std::vector<int64_t> values = node.integers(name);
    require(values.empty() || values.size() == count, "the attribute \"{}\" must have {} values, but has {}", name,
            count, values.size());
    values.resize(count);
    return values;
  };
  const std::vector<int64_t> axes = list(axes_name);
  const std::vector<int64_t> directions = list(directions_name);
  std::vector<Scan::Walk> walks(count);
  for (size_t index = 0; index < count; ++index) walks[index] = {axes[index], directions[index] != 0};
  return walks;
}

Fact without_axis(Fact fact, int64_t axis) {
  require(fact.type.is_tensor(), "it takes tensors, not a {}", name(fact.type.kind));
  if (fact.shape) fact.shape->erase(fact.shape->begin() + normalize_axis(axis, rank_of(*fact.shape)));
  return fact;
}

void import_scan(NodeImport& plain) {
  NestedImport& node = NestedImport::of(plain);
  const bool batched = node.opset() < 9;
  std::vector<Fact> facts;
  for (size_t index = batched ? 1 : 0; index < node.inputs().size(); ++index) {
    const Fact fact = node.fact(node.input(index));
    facts.push_back(batched ? without_axis(fact, 0) : fact);
  }
  const int64_t scanned_count = node.integer("num_scan_inputs");
  require(scanned_count >= 1 && scanned_count <= std::ssize(facts), "num_scan_inputs must be from 1 to {}, but is {}",
          facts.size(), scanned_count);
  Scan scan{
      .state_count = facts.size() - scanned_count,
      .inputs = import_walks(node, scanned_count, "scan_input_axes", batched ? "directions" : "scan_input_directions")};
  for (size_t index = 0; index < scan.inputs.size(); ++index) {
    Fact& fact = facts[scan.state_count + index];
    fact = without_axis(fact, scan.inputs[index].axis);
  }
  scan.layer_hints = add_loop_body(node, std::move(facts), 0, 0, scan.state_count);
  scan.outputs = import_walks(node, scan.layer_hints.size(), "scan_output_axes", "scan_output_directions");
  emit_with_bodies(node, batched ? Layer(BatchedScan{scan}) : Layer(scan), node.inputs(),
                   scan.state_count + scan.outputs.size());
}

void import_sequence_map(NodeImport& plain) {
  NestedImport& node = NestedImport::of(plain);
  std::vector<Fact> facts;
  for (const ValueId id : node.inputs()) {
    const Fact fact = node.fact(id);
    facts.push_back(fact.type.kind == ValueKind::kSequence ? Fact{{fact.type.dtype, fact.type.item_kind}} : fact);
  }
  const size_t result_count = node.add_body("body", facts).outputs.size();
  emit_with_bodies(node, SequenceMap{facts.size()}, node.inputs(), result_count);
}

constexpr auto kRules = std::to_array<ImportRule>({
    {"If", "any", import_if},
    {"Loop", "any", import_loop},
    {"Scan", "any", import_scan},
    {"SequenceMap", "any", import_sequence_map},
});

}  // namespace

ImportRules control_flow_rules() { return kRules; }

}  // namespace infer::onnx_import
