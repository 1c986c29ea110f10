#pragma once

#include <mutex>
#include <string_view>
#include <vector>

#include "backends/cpu/band_chain.h"
#include "backends/cpu/planner.h"
#include "runtime/specializer.h"

namespace infer::cpu {

/// A graph with its kernels: what all plans and executions of it share.
class LoweredGraph {
 public:
  LoweredGraph(Graph graph, const Target& target);
  LoweredGraph(const LoweredGraph&) = delete;
  LoweredGraph& operator=(const LoweredGraph&) = delete;

  const Graph& graph() const { return graph_; }
  const Target& target() const { return target_; }
  const Specializer& specializer() const { return specializer_; }
  const Kernel& kernel(size_t node) const { return kernels_[node]; }
  /// The last Concat node that reads a value, or -1.
  int concat_reading(ValueId id) const { return concat_reading_[id]; }
  /// A constant of the graph, aligned; copied once if it is not.
  Tensor aligned_constant(ValueId id) const;

 private:
  Graph graph_;
  Target target_;
  Specializer specializer_;
  std::vector<Kernel> kernels_;
  std::vector<int> concat_reading_;
  mutable std::mutex mutex_;
  mutable std::vector<Tensor> aligned_constants_;
};

/// The steps and the memory of a run, for one set of input shapes.
struct Plan {
  struct Task {
    Step run;  ///< Empty for the portable evaluation of the node.
    int node;
    std::string_view kernel;
    std::shared_ptr<const LineStep> lines;   ///< What `run` runs, if it can be cut into bands.
    std::shared_ptr<const BandChain> chain;  ///< If set, it runs in place of this task and those that follow in it.
  };

  /// The graph's inputs are the first buffers and its outputs the next. The others lie in the arena or are constant.
  struct Buffer {
    int64_t arena_offset = -1;
    Tensor constant;
  };

  /// Where the portable evaluation finds its operands, all row-major.
  struct Operands {
    std::vector<View> inputs;
    std::vector<View> outputs;
  };

  Specialization specialization;
  std::vector<View> views;  ///< By value.
  std::vector<Buffer> buffers;
  std::vector<Task> tasks;
  std::vector<Operands> portable_operands;  ///< For the tasks without a step, in their order.
  int64_t arena_bytes = 0;
};

Plan make_plan(const LoweredGraph& lowered, Specialization specialization);

}  // namespace infer::cpu
