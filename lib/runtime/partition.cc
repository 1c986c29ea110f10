#include "runtime/partition.h"

#include <algorithm>
#include <array>
#include <queue>
#include <unordered_map>

namespace infer {
namespace {

std::optional<std::string> why_unplannable(const Graph& graph, const Node& node) {
  if (!node.bodies.empty()) return "control flow runs on the host";
  if (node.layer.traits().data_dependent_shape) return "the shape of its result depends on data";
  const auto is_plain = [&](ValueId id) {
    if (id == kNoValue) return true;
    const ValueType& type = graph.fact(id).type;
    return type.is_tensor() && type.dtype != DType::kString && type.dtype != DType::kUndefined;
  };
  if (std::ranges::all_of(node.inputs, is_plain) && std::ranges::all_of(node.outputs, is_plain)) return std::nullopt;
  return "strings, sequences, optionals and maps stay on the host";
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const Backend* accelerator, const Backend& cpu)
      : graph_(graph),
        consumers_(find_consumers(graph)),
        places_(graph.nodes.size()),
        waiting_(graph.nodes.size()),
        sources_(graph.values.size()) {
    result_.declined.resize(graph.nodes.size());
    const std::vector<int> producers = find_producers(graph);
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      const Node& node = graph.nodes[index];
      const std::optional<std::string> unplannable = why_unplannable(graph, node);
      places_[index] = unplannable || cpu.decline(graph, node) ? Place::kHost : Place::kCpu;
      if (accelerator != nullptr) {
        const std::optional<std::string> reason = unplannable ? unplannable : accelerator->decline(graph, node);
        result_.declined[index] = reason.value_or("");
        if (!reason) places_[index] = Place::kAccelerator;
      }
      waiting_[index] = std::ranges::count_if(node.inputs, [&](ValueId id) { return id >= 0 && producers[id] >= 0; });
      if (waiting_[index] == 0) newly_ready_.push_back(index);
    }
  }

  // Turns to the other place only when the preferred one has nothing left that it could run.
  Partition run(Place preferred) && {
    const Place other = preferred == Place::kCpu ? Place::kAccelerator : Place::kCpu;
    while (true) {
      take_every_host_node();
      const bool progress = fill_stage(preferred) || fill_stage(other);
      if (!progress) return std::move(result_);
    }
  }

 private:
  // What a planner can know of a value that its own stage computes.
  enum class Knowledge : uint8_t {
    kNone,
    kFromSmallInputs,  // Known, if the plan is made for the contents of some of the stage's inputs.
    kFromShapes,
  };
  struct Source {
    int stage = -1;
    Knowledge knowledge = Knowledge::kNone;
  };
  using Queue = std::priority_queue<int, std::vector<int>, std::greater<>>;

  int open_stage() const { return static_cast<int>(result_.stages.size()) - 1; }
  Queue& ready(Place place) { return ready_[static_cast<size_t>(place)]; }

  Knowledge knowledge_of(ValueId id) const {
    if (id == kNoValue || graph_.constant(id) != nullptr) return Knowledge::kFromShapes;
    if (sources_[id].stage == open_stage()) return sources_[id].knowledge;
    const Fact& fact = graph_.fact(id);
    const bool small = fact.shape && (fact.shape->empty() || (fact.shape->size() == 1 && is_integer(fact.type.dtype)));
    return small ? Knowledge::kFromSmallInputs : Knowledge::kNone;
  }

  Knowledge knowledge_of(const Node& node) const {
    if (node.layer.traits().random) return Knowledge::kNone;
    Knowledge least = Knowledge::kFromShapes;
    if (node.layer.traits().reads_only_shapes) return least;
    for (const ValueId id : node.inputs) least = std::min(least, knowledge_of(id));
    return least;
  }

  bool can_plan(const Node& node) const {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const ValueId id = node.inputs[index];
      if (id == kNoValue || !node.layer.traits().shape_inputs.contains(index)) continue;
      if (sources_[id].stage == open_stage() && sources_[id].knowledge == Knowledge::kNone) return false;
    }
    return true;
  }

  void schedule(int index) {
    const Node& node = graph_.nodes[index];
    result_.stages.back().nodes.push_back(index);
    if (result_.stages.back().place == Place::kAccelerator) result_.declined[index].clear();
    const Knowledge knowledge = knowledge_of(node);
    for (const ValueId id : node.outputs) {
      sources_[id] = {open_stage(), knowledge};
      for (const int consumer : consumers_[id]) {
        if (--waiting_[consumer] == 0) newly_ready_.push_back(consumer);
      }
    }
  }

  // An accelerator's stage also takes what its planner evaluates on the host, which the device never sees.
  void queue_newly_ready(Place filling) {
    for (const int index : newly_ready_) {
      const bool evaluated = filling == Place::kAccelerator && places_[index] == Place::kCpu &&
                             knowledge_of(graph_.nodes[index]) == Knowledge::kFromShapes;
      ready(evaluated ? filling : places_[index]).push(index);
    }
    newly_ready_.clear();
  }

  bool fill_stage(Place place) {
    result_.stages.push_back({place, {}});
    std::vector<int> postponed;
    for (queue_newly_ready(place); !ready(place).empty(); queue_newly_ready(place)) {
      const int index = ready(place).top();
      ready(place).pop();
      if (can_plan(graph_.nodes[index])) {
        schedule(index);
      } else {
        postponed.push_back(index);
      }
    }
    for (const int index : postponed) ready(place).push(index);
    if (!result_.stages.back().nodes.empty()) return true;
    result_.stages.pop_back();
    return !ready(Place::kHost).empty();
  }

  void take_every_host_node() {
    Queue& queue = ready(Place::kHost);
    while (!queue.empty()) {
      const int index = queue.top();
      queue.pop();
      result_.stages.push_back({Place::kHost, {}});
      schedule(index);
      std::erase_if(newly_ready_, [&](int next) { return places_[next] == Place::kHost && (queue.push(next), true); });
    }
  }

  const Graph& graph_;
  std::vector<std::vector<int>> consumers_;
  std::vector<Place> places_;
  std::vector<int64_t> waiting_;  // By node: inputs that are yet to be computed.
  std::vector<Source> sources_;
  std::vector<int> newly_ready_;
  std::array<Queue, 3> ready_;
  Partition result_;
};

// By value: whether something outside the stage that computes it needs it.
std::vector<bool> find_escaping(const Graph& graph, const std::vector<Stage>& stages) {
  std::vector<bool> escapes(graph.values.size());
  for (const ValueId id : graph.outputs) escapes[id] = true;
  std::vector<const Stage*> computed_in(graph.values.size());
  for (const Stage& stage : stages) {
    for (const int index : stage.nodes) {
      for (const ValueId id : graph.nodes[index].inputs) {
        if (id != kNoValue && computed_in[id] != &stage) escapes[id] = true;
      }
      for (const ValueId id : graph.nodes[index].outputs) computed_in[id] = &stage;
    }
  }
  return escapes;
}

StageGraph extract(const Graph& graph, const Stage& stage, const std::vector<bool>& escapes) {
  StageGraph result;
  std::unordered_map<ValueId, ValueId> local_ids;
  const auto adopt = [&](ValueId id) {
    return local_ids[id] = result.graph.add_value(graph.values[id].name, graph.fact(id));
  };
  for (const int index : stage.nodes) {
    Node node = graph.nodes[index];
    for (ValueId& id : node.inputs) {
      if (id == kNoValue) continue;
      if (!local_ids.contains(id)) {
        const ValueId local = adopt(id);
        if (graph.constant(id) == nullptr) {
          result.inputs.push_back(id);
          result.graph.inputs.push_back(local);
        }
      }
      id = local_ids[id];
    }
    for (ValueId& id : node.outputs) {
      const ValueId local = adopt(id);
      if (escapes[id]) {
        result.outputs.push_back(id);
        result.graph.outputs.push_back(local);
      }
      id = local;
    }
    result.graph.nodes.push_back(std::move(node));
  }
  return result;
}

}  // namespace

Partition partition(const Graph& graph, const Backend* accelerator, const Backend& cpu) {
  Partitioner partitioner(graph, accelerator, cpu);
  if (accelerator == nullptr) return std::move(partitioner).run(Place::kCpu);
  // Either start can save a stage: the accelerator's takes shape arithmetic along, and the cpu's prepares its inputs.
  Partition accelerator_first = Partitioner(partitioner).run(Place::kAccelerator);
  Partition cpu_first = std::move(partitioner).run(Place::kCpu);
  return std::move(cpu_first.stages.size() < accelerator_first.stages.size() ? cpu_first : accelerator_first);
}

std::vector<StageGraph> extract_stages(const Graph& graph, const std::vector<Stage>& stages) {
  const std::vector<bool> escapes = find_escaping(graph, stages);
  std::vector<StageGraph> graphs;
  graphs.reserve(stages.size());
  for (const Stage& stage : stages) graphs.push_back(extract(graph, stage, escapes));
  return graphs;
}

}  // namespace infer
