#include "tests/openvino/checks.h"

#include <doctest/doctest.h>

#include "api/internals.h"
#include "graph/infer_facts.h"
#include "layers/activate.h"
#include "layers/attention.h"
#include "layers/interpreter.h"

namespace infer::test {

void check_on_ov(const GraphBuilder& built, Tolerance allowed) { check_against_reference(built, kOv, allowed); }

void check_with_open_sizes(GraphBuilder built, Tolerance allowed) {
  const int64_t batch = built.inputs.front().tensor().shape().front();
  std::vector<Value> larger = built.inputs;
  for (size_t index = 0; index < larger.size(); ++index) {
    Shape shape = larger[index].tensor().shape();
    if (shape.empty() || shape.front() != batch) continue;
    ++shape.front();
    larger[index] = built.random(shape);
    built.graph.values[built.graph.inputs[index]].fact.shape->front() = kUnknown;
  }
  try {
    infer_facts(built.graph);
    interpret(built.graph, larger);
  } catch (const Error&) {
    return;
  }
  const Session session(model_of(built.graph), kOv);
  std::vector<Value> got;
  session.run(larger, got);
  session.run(built.inputs, got);
  const std::vector<Value> want = interpret(built.graph, built.inputs);
  for (size_t index = 0; index < want.size(); ++index) {
    CHECK(difference(got.at(index).tensor(), want[index].tensor(), allowed) == "");
  }
}

ValueId relu(GraphBuilder& g, ValueId x) { return g.add(Activate{{Activation::Kind::kRelu}}, {x}); }

ValueId attend(GraphBuilder& g, ValueId queries) {
  return g.add(ScaledDotProduct{}, {queries, g.input({2, 4, 5, 8}), g.input({2, 4, 8, 5})});
}

}  // namespace infer::test
