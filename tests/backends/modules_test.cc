#include <doctest/doctest.h>

#include "tests/backends/environment.h"
#include "tests/cli/program.h"
#include "tests/support/scratch.h"

namespace infer::test {
namespace {

void check_unavailable(const Scratch& modules, const char* words) {
  const ScopedVariable folder("INFER_BACKEND_DIR", modules.path());
  for (const std::string command : {"run", "bench", "dump-graph", "diff"}) {
    CAPTURE(command);
    const Outcome outcome = run_infer(command + " " + kDigits + " --backend=vulkan");
    CHECK(outcome.code == 4);
    CHECK(outcome.err.c_str() == doctest::Contains(words));
  }
  CHECK(run_infer("check models --backend=vulkan").code == 4);
  CHECK(run_infer("backends").out.c_str() == doctest::Contains(words));
  CHECK(run_infer("run " + kDigits).code == 0);
}

TEST_CASE("a module that cannot be used is exit 4, with the way out" * doctest::test_suite("cpu")) {
  const Scratch modules;
  check_unavailable(modules, "install the Vulkan loader");
  modules.write("infer_vulkan.so", "no library");
  check_unavailable(modules, "it needs the Vulkan loader");
  modules.copy(INFER_STALE_MODULE, "infer_vulkan.so");
  check_unavailable(modules, "install both from one build");
}

}  // namespace
}  // namespace infer::test
