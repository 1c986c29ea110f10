#include "passes/pipeline.h"

#include <algorithm>

#include "passes/passes.h"

namespace infer {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Rewriter&);
};

constexpr std::string_view kFolding = "fold-constants";

const std::vector<Pass> kPasses = {
    // Integer layers.
};

void run_passes(Graph& graph, const std::vector<Pass>& passes) {
  Rewriter rewriter(graph);
  for (const Pass& pass : passes) {
    rewriter.begin_pass(pass.name);
    pass.run(rewriter);
  }
  rewriter.finish();
  for (Node& node : graph.nodes) {
    for (Graph& body : node.bodies) run_passes(body, passes);
  }
}

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names(kPasses.size());
  std::ranges::transform(kPasses, names.begin(), &Pass::name);
  return names;
}

void optimize(Graph& graph, bool fuse, const std::vector<std::string>& disabled) {
  for (const std::string& name : disabled) {
    if (std::ranges::find(kPasses, name, &Pass::name) != kPasses.end()) continue;
    std::string known;
    for (const Pass& pass : kPasses) known += fmt::format("{}{}", known.empty() ? "" : ", ", pass.name);
    fail(ErrorKind::kUsage, "there is no pass \"{}\"; the passes are {}", name, known);
  }
  std::vector<Pass> passes;
  for (const Pass& pass : kPasses) {
    if ((fuse || pass.name == kFolding) && std::ranges::count(disabled, pass.name) == 0) passes.push_back(pass);
  }
  run_passes(graph, passes);
}

}  // namespace infer
