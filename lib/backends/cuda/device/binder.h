#pragma once

#include "backends/cuda/device/constants.h"
#include "backends/cuda/device/context.h"

namespace infer::cuda {

/// A step with one recipe, one algorithm and its addresses.
struct BoundStep {
  int node = 0;
  std::string kernel;
  std::vector<Launch> launches;
  std::vector<Memory> constants;

  void launch() const;
};

/// Chooses among the ways to each step of a plan by running them, so it must be given the steps in their order.
class Binder {
 public:
  /// With `tunes`, the fastest way is chosen; else the first that the libraries support.
  Binder(const Plan& plan, std::byte* arena, Context& context, Constants& constants, bool tunes)
      : plan_(plan), arena_(arena), context_(context), constants_(constants), tunes_(tunes) {}

  /// The step's results are in the arena when this returns.
  BoundStep run(const Step& step);

 private:
  Operands addresses(const Command& command, std::vector<Memory>& constants);
  std::vector<BoundStep> ways_of(const Recipe& recipe, int node);
  double time(const BoundStep& way, double to_beat);

  const Plan& plan_;
  std::byte* arena_;
  Context& context_;
  Constants& constants_;
  bool tunes_;
};

}  // namespace infer::cuda
