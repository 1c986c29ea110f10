#include "infer/tensor.h"

#include <cstring>

#include "core/limits.h"
#include "core/memory.h"
#include "core/shape.h"

namespace infer {
namespace {

int64_t checked_size(const Shape& shape) {
  require(rank_of(shape) <= kMaxRank, "a tensor of rank {} is past the limit of {} axes", shape.size(), kMaxRank);
  require(is_known(shape), "the shape {} has a negative size (-1)", show(shape));
  return element_count(shape);
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype), allocated_(true), size_(checked_size(shape)), shape_(std::move(shape)) {
  const size_t bytes = byte_size();
  if (dtype == DType::kString) {
    check_memory(bytes, "a tensor");
    const auto strings = std::make_shared<std::vector<std::string>>(size_);
    storage_ = {strings, reinterpret_cast<std::byte*>(strings->data())};
    return;
  }
  storage_ = allocate(bytes);
  // The spare bits after the last packed element must not differ between equal tensors.
  if (bits(dtype) < 8) std::memset(storage_.get(), 0, bytes);
}

Tensor::Tensor(DType dtype, Shape shape, std::shared_ptr<std::byte> storage)
    : dtype_(dtype), size_(checked_size(shape)), shape_(std::move(shape)), storage_(std::move(storage)) {
  if (dtype == DType::kString) fail(ErrorKind::kUsage, "a tensor of strings must own its storage");
}

size_t Tensor::byte_size() const { return byte_count(dtype_, size_); }

Tensor Tensor::reshaped(Shape shape) const {
  require(checked_size(shape) == size_, "cannot reshape {} to {}", show(shape_), show(shape));
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, shape_);
  if (dtype_ == DType::kString) {
    std::ranges::copy(values<std::string>(), copy.values<std::string>().begin());
  } else if (size_ != 0) {
    std::memcpy(copy.bytes(), bytes(), byte_size());
  }
  return copy;
}

void Tensor::check_size(size_t count) const {
  if (count != static_cast<size_t>(size_)) {
    fail(ErrorKind::kUsage, "the shape {} holds {} elements, not {}", show(shape_), size_, count);
  }
}

void Tensor::check_access(DType wanted, size_t alignment) const {
  require(dtype_ == wanted, "expected a tensor of {}, found {}", wanted, dtype_);
  if (reinterpret_cast<uintptr_t>(bytes()) % alignment != 0) {
    fail(ErrorKind::kFailure, "the storage of a {} tensor is not aligned", dtype_);
  }
}

}  // namespace infer
