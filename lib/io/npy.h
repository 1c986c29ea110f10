#pragma once

#include <string>
#include <string_view>

#include "infer/tensor.h"

// NumPy's .npy format, versions 1 to 3.
namespace infer {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Reads either byte order and either axis order. Pickled objects are refused.
Tensor parse_npy(std::string_view bytes);

/// A type that NumPy lacks is written as the nearest one that holds all its values.
std::string serialize_npy(const Tensor& tensor);

}  // namespace infer
