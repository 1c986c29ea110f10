#pragma once

#include <string_view>

namespace infer::onnx_import {

/// For a file that is no ONNX model: what it is instead and what to do about it. Empty if that is not known.
std::string_view describe_foreign_format(std::string_view bytes);

}  // namespace infer::onnx_import
