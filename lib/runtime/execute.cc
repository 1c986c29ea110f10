#include "runtime/execute.h"

#include <array>
#include <list>
#include <memory_resource>

#include "graph/infer_facts.h"

namespace infer {

void run_on_values(Execution& execution, const std::vector<Value>& inputs, std::vector<Value>& outputs,
                   const RunContext& context) {
  std::array<std::byte, 4096> room;
  std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
  std::pmr::vector<const Value*> sources(inputs.size(), &memory);
  std::pmr::vector<Value*> targets(outputs.size(), &memory);
  std::list<Value> copies;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Value& input = inputs[index];
    const bool suspect = input.is_tensor() && reinterpret_cast<uintptr_t>(input.tensor().bytes()) % 8 != 0;
    sources[index] = suspect ? &copies.emplace_back(aligned(input.tensor())) : &input;
  }
  for (size_t index = 0; index < outputs.size(); ++index) targets[index] = &outputs[index];
  execution.run(sources, targets, context);
}

StepRecord record_of(const Graph& graph, const Node& node, std::string_view backend, std::string_view kernel) {
  return {.node = node.name,
          .type = std::string(node.layer.name()),
          .origins = node.origins,
          .backend = std::string(backend),
          .kernel = std::string(kernel),
          .precision = precision_of(graph, node)};
}

void add_cost(StepRecord& record, const Node& node, const Inference& facts) {
  const auto bytes_of = [](const Fact& fact) {
    return static_cast<double>(byte_count(fact.type.dtype, element_count(*fact.shape)));
  };
  record.operations = node.layer.operations(facts);
  double written = 0;
  for (size_t index = 0; index < facts.output_count(); ++index) written += bytes_of(facts.output(index));
  record.bytes = written;
  for (size_t index = 0; index < facts.input_count(); ++index) {
    if (!facts.has_input(index)) continue;
    // A layer that only moves data, such as a Gather from a table, reads no more than it writes.
    const double size = bytes_of(facts.input(index));
    record.bytes += record.operations > 0 ? size : std::min(size, written);
  }
}

}  // namespace infer
