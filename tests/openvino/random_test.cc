#include <doctest/doctest.h>

#include "backends/openvino/backend.h"
#include "tests/openvino/checks.h"
#include "tests/support/random_graph.h"
#include "tests/support/roundings.h"

namespace infer::test {
namespace {

TEST_CASE("random graphs agree with the reference") {
  for_random_graphs(350, [](const GraphBuilder& built, Tolerance allowed) { check_on_ov(built, allowed); });
}

TEST_CASE("random graphs with open sizes agree with the reference") {
  for_random_graphs(100, [](const GraphBuilder& built, Tolerance allowed) { check_with_open_sizes(built, allowed); });
}

// With VNNI, OpenVINO merges more convolutions with the sum after them, and leaves out the rounding between on purpose.
TEST_CASE("random graphs round as the reference does" *
          doctest::skip(!openvino::target_for({.device = "CPU"}).saturates)) {
  for_random_graphs(130, [](const GraphBuilder& built, Tolerance) { check_roundings(built, kOv); });
}

}  // namespace
}  // namespace infer::test
