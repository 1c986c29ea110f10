#pragma once

#include <onnx.pb.h>

#include <vector>

namespace infer::onnx_import {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// The nodes' positions in an order in which each follows those that it or its nested graphs read from: the file's own
/// order, as far as that does. Refuses a cycle.
std::vector<int> running_order(const NodeProtos& nodes);

}  // namespace infer::onnx_import
