#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "infer/tensor.h"

namespace infer {

/// A whole file, read-only: mapped, or read if it cannot be (a pipe).
struct FileBytes {
  std::shared_ptr<std::byte> data;
  size_t size = 0;

  std::string_view view() const { return {reinterpret_cast<const char*>(data.get()), size}; }
};

/// Errors name the path and the cause.
FileBytes read_file(const std::string& path);

/// The file appears whole or not at all.
void write_file(const std::string& path, std::string_view contents);

/// If the tensor lies in a mapped file, takes its pages out of this process's memory. They come back when read.
void release_pages(const Tensor& tensor);

}  // namespace infer
