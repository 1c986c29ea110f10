#pragma once

#include "backends/cuda/device/binder.h"
#include "runtime/backend.h"

namespace infer::cuda {

/// A plan on a device. Its first run goes step by step and binds them; later ones replay one CUDA graph, copies and
/// all.
class LoadedPlan {
 public:
  /// The graph, the context and the constants must outlive this.
  LoadedPlan(const Graph& graph, Plan plan, Context& context, Constants& constants, bool tunes);

  void run(std::span<const Value* const> inputs, std::span<Value* const> outputs, Profile* profile);

 private:
  void stage(std::span<const Value* const> inputs);
  void deliver(std::span<Value* const> outputs) const;
  void upload();
  void download();
  void run_and_bind();
  /// With an event before and after each copy and step, if there are any.
  Recording record(std::span<const Event> events);
  void run_profiled(std::span<const Value* const> inputs, std::span<Value* const> outputs, Profile& profile);
  Profile describe_steps() const;

  const Graph& graph_;
  Plan plan_;
  Context& context_;
  Constants& constants_;
  bool tunes_;
  Memory arena_;
  Memory staging_;  // The host's image of the arena's beginning.
  bool bound_ = false;
  std::vector<BoundStep> steps_;
  std::vector<Event> events_;
  Recording plain_;
  Recording timed_;
};

}  // namespace infer::cuda
