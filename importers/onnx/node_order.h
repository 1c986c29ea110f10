#pragma once

#include <onnx.pb.h>

#include <vector>

namespace infer::onnx_import {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// Appends the names that a node reads: its inputs, and what its nested graphs capture.
void append_reads(const onnx::NodeProto& node, std::vector<std::string_view>& names);

/// The nodes' positions in an order in which each follows those that it or its nested graphs read from: the file's own
/// order, as far as that does. Refuses a cycle.
std::vector<int> running_order(const NodeProtos& nodes);

}  // namespace infer::onnx_import
