#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/file.h"

namespace infer::onnx_import {

/// The files beside a model that hold its weights. Each is mapped once.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  /// Refuses a location that leads out of the model's folder.
  const FileBytes& file(const std::string& location);
  /// Makes memory stand in for the file at `location`.
  void provide(const std::string& location, FileBytes bytes) { files_[location] = std::move(bytes); }
  /// Those asked for so far.
  std::vector<std::string> locations() const;

 private:
  std::string resolve(const std::string& location) const;

  std::string model_path_;
  std::map<std::string, FileBytes> files_;
};

}  // namespace infer::onnx_import
