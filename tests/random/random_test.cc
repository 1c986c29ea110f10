// INFER_RANDOM_GRAPHS sets how many graphs of each kind run, and INFER_RANDOM_SEED the seed of the first.

#include <doctest/doctest.h>

#include <cstdlib>
#include <set>

#include "passes/pipeline.h"
#include "tests/random/random_graph.h"
#include "tests/support/harness.h"

namespace infer::test {
namespace {

constexpr Tolerance kFloatTolerance = {.relative = 1e-4};
/// A tie may round the other way in each of a graph's few layers, and the later ones spread that.
constexpr Tolerance kQuantizedTolerance = {.relative = 0.02, .steps = 3};

uint32_t setting(const char* name, uint32_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoul(text) : fallback;
}

void check_graphs(GraphBuilder (*generate)(uint32_t), Tolerance tolerance) {
  const uint32_t first = setting("INFER_RANDOM_SEED", 0);
  for (uint32_t seed = first; seed < first + setting("INFER_RANDOM_GRAPHS", 300); ++seed) {
    CAPTURE(seed);
    const GraphBuilder built = generate(seed);
    INFO(listing(built.graph));
    CHECK_NOTHROW(check_against_reference(built, tolerance));
  }
}

TEST_CASE("random float graphs agree with the reference") { check_graphs(random_float_graph, kFloatTolerance); }

TEST_CASE("random quantised graphs agree with the reference") {
  check_graphs(random_quantized_graph, kQuantizedTolerance);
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
