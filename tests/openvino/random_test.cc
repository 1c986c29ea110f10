#include <doctest/doctest.h>

#include "tests/random/random_graph.h"
#include "tests/support/harness.h"

// OpenVINO rewrites a model again, so layers that are right alone may be wrong together.
namespace infer::test {
namespace {

void check_graphs(GraphBuilder (*generate)(uint32_t), Tolerance tolerance) {
  for (uint32_t seed = 0; seed < 350; ++seed) {
    CAPTURE(seed);
    const GraphBuilder built = generate(seed);
    INFO(listing(built.graph));
    CHECK_NOTHROW(check_against_reference(built, {.backend = "ov", .threads = 1}, tolerance));
  }
}

TEST_CASE("random float graphs agree with the reference") { check_graphs(random_float_graph, {.relative = 1e-4}); }

TEST_CASE("random quantised graphs agree with the reference") {
  check_graphs(random_quantized_graph, {.relative = 0.02, .steps = 3});
}

}  // namespace
}  // namespace infer::test
