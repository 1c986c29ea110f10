#include "layers/unsupported.h"

#include <map>

namespace infer {
namespace {

using NodesByCause = std::map<std::pair<std::string, std::string>, std::vector<std::string>>;

void collect(const Graph& graph, NodesByCause& found) {
  for (const Node& node : graph.nodes) {
    if (const auto* layer = node.layer.as<Unsupported>()) found[{layer->op_type, layer->reason}].push_back(node.name);
    for (const Graph& body : node.bodies) collect(body, found);
  }
}

}  // namespace

void Unsupported::evaluate(Evaluation& /*node*/) const { fail(ErrorKind::kUnavailable, "{}", reason); }

void require_supported(const Graph& graph) {
  NodesByCause found;
  collect(graph, found);
  if (found.empty()) return;
  std::string list;
  for (const auto& [cause, nodes] : found) {
    const std::string others = nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
    list += fmt::format("\n  {} (node \"{}\"{}): {}", cause.first, nodes.front(), others, cause.second);
  }
  fail(ErrorKind::kUnavailable, "unsupported operators (`infer ops` lists the supported ones):{}", list);
}

}  // namespace infer
