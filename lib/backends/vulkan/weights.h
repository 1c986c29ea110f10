#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "backends/vulkan/memory.h"
#include "core/function_ref.h"
#include "infer/tensor.h"

namespace infer::vulkan {

/// A graph's constants on the device, which all its plans share. Any thread may use it.
class Weights {
 public:
  /// The constant with a value's id, or a table of the node with some index.
  struct Key {
    enum class Kind : uint8_t { kValue, kPacked, kChannels } kind;
    int index;

    bool operator<(const Key& other) const { return std::pair(kind, index) < std::pair(other.kind, other.index); }
  };

  explicit Weights(Device& device) : device_(device) {}

  /// Makes and uploads the contents when they are first asked for.
  Region get(Key key, FunctionRef<Tensor()> make);

 private:
  Region allocate(int64_t bytes);

  Device& device_;
  std::mutex mutex_;
  std::map<Key, Region> regions_;
  std::vector<Memory> blocks_;
  int64_t total_ = 0;  // Of all blocks.
  int64_t used_ = 0;   // Of the last one.
};

}  // namespace infer::vulkan
