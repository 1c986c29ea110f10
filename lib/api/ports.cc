#include "api/ports.h"

namespace infer {

std::vector<Port> ports_of(const Graph& graph, const std::vector<ValueId>& ids) {
  std::vector<Port> ports;
  for (const ValueId id : ids) {
    const Fact& fact = graph.fact(id);
    ports.push_back({graph.values[id].name, fact.type.kind, fact.type.dtype, fact.shape,
                     std::vector<std::string>(fact.shape ? fact.shape->size() : 0)});
  }
  return ports;
}

void check_input(const Port& port, const Value& value) {
  require(value.kind() == port.kind, "the input \"{}\" must be a {}, but is a {}", port.name, name(port.kind),
          name(value.kind()));
  if (!value.is_tensor()) return;
  const Tensor& tensor = value.tensor();
  require(tensor.dtype() == port.dtype, "the input \"{}\" must have the type {}, but has {}", port.name, port.dtype,
          tensor.dtype());
  if (!port.shape) return;
  require(may_equal(*port.shape, tensor.shape()), "the input \"{}\" must have the shape {}, but has {}", port.name,
          show(*port.shape), show(tensor.shape()));
}

}  // namespace infer
