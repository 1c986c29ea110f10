#include "tests/support/harness.h"

#include <doctest/doctest.h>

#include <cmath>

#include "api/internals.h"
#include "layers/interpreter.h"

namespace infer::test {
namespace {

void check_session(const Model& model, const std::vector<Value>& inputs, const std::vector<Value>& want,
                   const SessionOptions& options, Tolerance tolerance) {
  const Session session(model, options);
  std::vector<Value> got;
  // The second run meets a cached plan and a used arena.
  for (int run = 0; run < 2; ++run) {
    session.run(inputs, got);
    REQUIRE(got.size() == want.size());
    for (size_t index = 0; index < want.size(); ++index) {
      const std::string problem = difference(got[index].tensor(), want[index].tensor(), tolerance);
      const std::string setting = fmt::format(
          "output {} of run {} on {} {}, {} threads, {}, for {} runs", index, run, options.backend, options.isa,
          options.threads, options.fuse ? "fused" : "unfused", options.workload == Workload::kFewRuns ? "few" : "many");
      CHECK_MESSAGE(problem.empty(), setting, ": ", problem);
      if (!problem.empty()) return;
    }
  }
}

std::vector<Value> reference_outputs(const GraphBuilder& built) {
  REQUIRE_FALSE(built.graph.outputs.empty());
  return interpret(built.graph, built.inputs, derive_seed(0, 0));
}

}  // namespace

std::string difference(const Tensor& got, const Tensor& want, Tolerance tolerance) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) {
    return fmt::format("got {} {}, want {} {}", got.dtype(), show(got.shape()), want.dtype(), show(want.shape()));
  }
  if (identical(got, want)) return "";
  if (want.dtype() == DType::kString) return "the strings differ";
  const std::vector<double> actual = to_vector<double>(got);
  const std::vector<double> expected = to_vector<double>(want);
  double magnitude = 1;
  for (const double value : expected)
    magnitude = std::isfinite(value) ? std::max(magnitude, std::abs(value)) : magnitude;
  const double allowed = is_float(want.dtype()) ? tolerance.relative * magnitude : tolerance.steps;
  for (size_t index = 0; index < expected.size(); ++index) {
    const double a = actual[index];
    const double b = expected[index];
    if (a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= allowed) continue;
    return fmt::format("element {} of {} is {}, want {} within {}", index, show(want.shape()), a, b, allowed);
  }
  // Integers past 2^53 can differ where their doubles do not.
  return is_float(want.dtype()) || tolerance.steps > 0 ? "" : "the lowest bits differ";
}

void check_against_reference(const GraphBuilder& built, Tolerance tolerance) {
  const std::vector<Value> want = reference_outputs(built);
  const Model model = model_of(built.graph);
  check_session(model, built.inputs, want, {.threads = 1, .fuse = false}, tolerance);
  for (const std::string& isa : usable_isas()) {
    check_session(model, built.inputs, want, {.threads = 1, .workload = Workload::kFewRuns, .isa = isa}, tolerance);
    check_session(model, built.inputs, want, {.threads = 3, .workload = Workload::kManyRuns, .isa = isa}, tolerance);
  }
}

void check_against_reference(const GraphBuilder& built, const SessionOptions& options, Tolerance tolerance) {
  check_session(model_of(built.graph), built.inputs, reference_outputs(built), options, tolerance);
}

std::vector<std::string> kernels_used(const GraphBuilder& built, const SessionOptions& options) {
  std::vector<std::string> kernels;
  for (const StepRecord& step : profile_run(Session(model_of(built.graph), options), built.inputs)) {
    kernels.push_back(step.kernel);
  }
  return kernels;
}

std::vector<std::string> fused_layers(const GraphBuilder& built) {
  std::vector<std::string> names;
  for (const Node& node : prepare_graph(model_of(built.graph), {}).nodes) names.emplace_back(node.layer.name());
  return names;
}

}  // namespace infer::test
