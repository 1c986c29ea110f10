#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "backends/cpu/planner.h"

namespace infer::cpu {

/// A constant in the form that a kernel reads, shared by all plans. It is packed when a plan first wants it. In a
/// session for few runs, large weights are instead packed into the arena just before their first use, and only kept
/// if there is a second: one run then needs memory for one layer's weights, and never pays for touching more.
class PackedWeights {
 public:
  using Pack = std::function<void(const std::byte* source, std::byte* packed)>;

  PackedWeights(Tensor source, int64_t packed_bytes, Pack pack)
      : source_(std::move(source)), bytes_(packed_bytes), pack_(std::move(pack)) {}

  /// This object must outlive the plan.
  Weights use_in(Planner& planner);
  int64_t bytes() const { return bytes_; }

 private:
  const std::byte* kept();
  void pack_into(std::byte* packed) const;

  Tensor source_;
  int64_t bytes_;
  Pack pack_;
  std::atomic<bool> used_ = false;
  std::once_flag once_;
  std::shared_ptr<std::byte> kept_;
};

}  // namespace infer::cpu
