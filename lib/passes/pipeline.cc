#include "passes/pipeline.h"

namespace infer {

std::vector<std::string_view> pass_names() { return {}; }

void optimize(Graph& graph, bool /*fuse*/, const std::vector<std::string>& /*disabled*/) { remove_dead_nodes(graph); }

}  // namespace infer
