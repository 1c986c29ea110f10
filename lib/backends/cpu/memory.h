#pragma once

#include <cstddef>

#include "runtime/view.h"

namespace infer::cpu {

/// The addresses of a plan's buffers in one run.
class Memory {
 public:
  explicit Memory(std::byte* const* bases) : bases_(bases) {}

  /// Null for an input that the node does not have.
  template <class T>
  T* at(const View& view) const {
    return view.buffer < 0 ? nullptr : reinterpret_cast<T*>(bases_[view.buffer] + view.offset);
  }

 private:
  std::byte* const* bases_;
};

}  // namespace infer::cpu
