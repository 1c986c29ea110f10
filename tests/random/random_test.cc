#include <doctest/doctest.h>

#include <set>

#include "passes/pipeline.h"
#include "tests/support/random_graph.h"
#include "tests/support/roundings.h"

namespace infer::test {
namespace {

TEST_CASE("random graphs agree with the reference") {
  for_random_graphs(300, [](const GraphBuilder& built, Tolerance allowed) { check_against_reference(built, allowed); });
}

TEST_CASE("random graphs round as the reference does") {
  for_random_graphs(300, [](const GraphBuilder& built, Tolerance) { check_roundings(built, {.threads = 1}); });
}

TEST_CASE("random graphs reach the fusions and their near misses") {
  std::set<std::string> seen;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    Graph graph = random_float_graph(seed).graph;
    optimize(graph, true, {});
    for (const Node& node : graph.nodes) seen.emplace(node.layer.name());
    for (const Declined& declined : graph.declined) seen.insert(declined.pass);
  }
  for (const char* name : {"Gelu", "HardSwish", "Silu", "LayerNormalization", "RMSNormalization", "ScaledDotProduct",
                           "attention", "conv-padding", "epilogues", "gated-activations", "normalizations"}) {
    CHECK_MESSAGE(seen.contains(name), std::string(name));
  }
}

}  // namespace
}  // namespace infer::test
