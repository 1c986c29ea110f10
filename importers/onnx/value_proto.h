#pragma once

#include <string>
#include <string_view>

#include "infer/value.h"

// The .pb files of ONNX's test layout.
namespace infer {

struct NamedValue {
  std::string name;
  Value value;
};

/// Reads a TensorProto, SequenceProto, OptionalProto or MapProto: the bytes do not say which.
NamedValue parse_value_proto(std::string_view bytes, ValueKind kind);
std::string serialize_value_proto(const NamedValue& value);

}  // namespace infer
