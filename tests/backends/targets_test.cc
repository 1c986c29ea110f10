#include <doctest/doctest.h>

#include "tests/backends/target.h"

// One suite for each entry of ctest. `test_backends -ts=vulkan -sc='float/conv/*'` runs a part of one.
namespace infer::test {
namespace {

// Shows that the cases themselves are sound, on a machine with no accelerator too.
TEST_CASE("cpu against the reference" * doctest::test_suite("cpu")) {
  check_target({.options = {.threads = 1}, .runs = {"network/"}});
}

TEST_CASE("ov against the reference" * doctest::test_suite("ov")) {
  check_target({.options = {.backend = "ov", .threads = 1},
                .runs = {"float/", "int8/", "edge/", "network/", "shapes/", "crossing/"},
                .except = {"float/attention/heads", "float/cast", "float/pool/average/dilated",
                           "int8/pool/average/dilated", "int8/conv/int32-output", "int8/inner-product/int32-output"},
                .differs = {"edge/nan"},
                .tolerance = {.steps = 1}});
}

TEST_CASE("npu against the reference" * doctest::test_suite("npu")) {
  check_target({.options = {.backend = "npu", .threads = 1},
                .runs = {"int8/", "network/int8/", "crossing/int8"},
                .tolerance = {.steps = 1}});
}

TEST_CASE("cuda against the reference" * doctest::test_suite("cuda")) {
  check_target({.options = {.backend = "cuda", .threads = 1},
                .runs = {"float/", "int8/", "edge/", "network/", "shapes/", "crossing/"}});
}

TEST_CASE("vulkan against the reference" * doctest::test_suite("vulkan")) {
  check_target({.options = {.backend = "vulkan", .threads = 1},
                .runs = {"float/", "int8/", "edge/", "network/", "shapes/", "crossing/"},
                .except = {"float/attention/heads", "float/cast", "int8/inner-product/variable-scale",
                           "int8/dynamic-quantize"}});
}

}  // namespace
}  // namespace infer::test
