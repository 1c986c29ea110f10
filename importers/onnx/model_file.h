#pragma once

#include <onnx.pb.h>

#include <unordered_map>

#include "importers/onnx/external_data.h"

namespace infer::onnx_import {

/// The raw_data fields that parsing left in the file.
using BulkData = std::unordered_map<const onnx::TensorProto*, std::string_view>;

/// A parsed model whose large weights were neither read nor copied. Its tensors are to be read through tensor(), since
/// their messages lack that data.
class ModelFile {
 public:
  ModelFile(const std::string& path, FileBytes bytes);

  const onnx::ModelProto& proto() const { return *proto_; }
  ExternalData& external_data() { return external_; }

  /// `proto` is a part of this model. A large tensor shares the mapping of its file, and may be unaligned.
  Tensor tensor(const onnx::TensorProto& proto);
  Tensor tensor(const onnx::SparseTensorProto& proto);

 private:
  Tensor external_tensor(const onnx::TensorProto& proto);

  FileBytes bytes_;
  ExternalData external_;
  BulkData bulk_;
  google::protobuf::Arena arena_;
  onnx::ModelProto* proto_;
};

}  // namespace infer::onnx_import
