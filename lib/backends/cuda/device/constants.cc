#include "backends/cuda/device/constants.h"

namespace infer::cuda {
namespace {

Memory upload(const Tensor& tensor, Queue& queue) {
  const auto bytes = static_cast<int64_t>(tensor.byte_size());
  Memory memory = allocate_on_device(bytes);
  queue.upload(memory.get(), tensor.bytes(), bytes);
  // Other executions will read it from their own streams.
  queue.wait();
  return memory;
}

}  // namespace

Memory Constants::get(const Buffer& buffer, Queue& queue) {
  if (buffer.key.empty()) return upload(buffer.contents(), queue);
  const std::lock_guard lock(mutex_);
  std::weak_ptr<std::byte>& known = by_key_[buffer.key];
  Memory memory = known.lock();
  if (!memory) known = memory = upload(buffer.contents(), queue);
  return memory;
}

}  // namespace infer::cuda
