#pragma once

#include <optional>

#include "graph/inference.h"

namespace infer {

/// The length of an input that is a list of integers, or kUnknown. Refuses one that is no list, or is longer than any
/// list of axes or sizes can be.
int64_t list_length(const Inference& node, size_t index);

/// The shape that an input spells, with sizes of kUnknown while only its length is known. Refuses negative sizes.
std::optional<Shape> shape_from_input(const Inference& node, size_t index);

/// The integer that an input holds, if it is known. Refuses an input of more or fewer.
std::optional<int64_t> integer_from_input(const Inference& node, size_t index);

}  // namespace infer
