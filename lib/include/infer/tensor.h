#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "infer/dtype.h"

namespace infer {

using Shape = std::vector<int64_t>;

/// A dense row-major array. Copies share their storage.
class Tensor {
 public:
  /// No tensor at all, as opposed to one without elements.
  Tensor() = default;

  /// Allocates; numbers are left uninitialised.
  Tensor(DType dtype, Shape shape);

  /// Uses memory that `storage` keeps alive. Not for strings.
  Tensor(DType dtype, Shape shape, std::shared_ptr<std::byte> storage);

  /// Copies `values`, which must be as many as the shape holds.
  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    Tensor tensor(kDTypeOf<T>, std::move(shape));
    tensor.check_size(values.size());
    std::copy(values.begin(), values.end(), tensor.values<T>().begin());
    return tensor;
  }

  bool defined() const { return dtype_ != DType::kUndefined; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return size_; }
  size_t byte_size() const;

  /// The storage. A weight that still lies in its model's file has no particular alignment.
  std::byte* bytes() { return storage_.get(); }
  const std::byte* bytes() const { return storage_.get(); }

  /// The elements; T must be the tensor's own type.
  template <class T>
  std::span<T> values() {
    check_access(kDTypeOf<T>, alignof(T));
    return {reinterpret_cast<T*>(bytes()), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<const T> values() const {
    check_access(kDTypeOf<T>, alignof(T));
    return {reinterpret_cast<const T*>(bytes()), static_cast<size_t>(size_)};
  }

  /// The same storage under another shape of equal size.
  Tensor reshaped(Shape shape) const;
  Tensor clone() const;

  /// Whether this tensor allocated its storage and nothing else refers to it, so that it may be overwritten.
  bool exclusive() const { return allocated_ && storage_.use_count() == 1; }

 private:
  void check_size(size_t count) const;
  void check_access(DType wanted, size_t alignment) const;

  DType dtype_ = DType::kUndefined;
  bool allocated_ = false;
  int64_t size_ = 0;
  Shape shape_;
  std::shared_ptr<std::byte> storage_;
};

}  // namespace infer
