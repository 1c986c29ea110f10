#pragma once

#include <initializer_list>
#include <vector>

#include "backends/cpu/planner.h"
#include "core/function_ref.h"
#include "kernels/cpu/map.h"

namespace infer::cpu {

/// Walks an elementwise node's output and its broadcast inputs in blocks that a MapKernel can take.
class MapLoop {
 public:
  /// Makes room for output 0 in the order of the largest of `inputs`, so that channels-last stays channels-last. Inputs
  /// are read where they lie, unless they are neither contiguous nor constant along the output's rows.
  MapLoop(Planner& planner, std::initializer_list<size_t> inputs);

  /// Calls `body` on all threads, with blocks that are still in the cache when it returns.
  void run(const Memory& memory, FunctionRef<void(MapBlock&)> body) const;

 private:
  static constexpr size_t kOutput = 3;
  using Offsets = std::array<int64_t, kOutput + 1>;

  struct Axis {
    int64_t size = 1;
    Offsets strides = {};  ///< In bytes.
  };

  void merge_axes(const std::array<View, kOutput + 1>& views, const Order& order);
  void run_range(const Memory& memory, int64_t begin, int64_t end, FunctionRef<void(MapBlock&)> body) const;
  void join_rows(const MapBlock& block, FunctionRef<void(MapBlock&)> body) const;

  size_t input_count_;
  std::array<View, kOutput + 1> places_;  ///< Without shapes.
  std::vector<Axis> axes_;                ///< Columns, rows, and then outwards.
  int64_t size_ = 0;
};

}  // namespace infer::cpu
