#include "tests/passes/rewritten.h"

#include "layers/interpreter.h"
#include "passes/pipeline.h"

namespace infer::test {

Rewritten::Rewritten(const GraphBuilder& built, bool fuse, Tolerance tolerance) : graph(built.graph) {
  optimize(graph, fuse, {});
  CHECK(graph.inputs == built.graph.inputs);
  REQUIRE(graph.outputs == built.graph.outputs);
  const std::vector<Value> got = interpret(graph, built.inputs);
  const std::vector<Value> want = interpret(built.graph, built.inputs);
  for (size_t index = 0; index < want.size(); ++index) {
    const std::string problem = difference(got[index].tensor(), want[index].tensor(), tolerance);
    CHECK_MESSAGE(problem.empty(), problem);
    const std::optional<Shape>& promised = graph.fact(graph.outputs[index]).shape;
    if (promised) CHECK(may_equal(*promised, want[index].tensor().shape()));
  }
}

std::string Rewritten::layers() const {
  std::string names;
  for (const Node& node : graph.nodes) names += fmt::format("{}{}", names.empty() ? "" : " ", node.layer.name());
  return names;
}

std::string Rewritten::declined(std::string_view pass) const {
  std::string reasons;
  for (const Declined& entry : graph.declined) {
    if (entry.pass == pass) reasons += (reasons.empty() ? "" : "\n") + entry.reason;
  }
  return reasons;
}

}  // namespace infer::test
