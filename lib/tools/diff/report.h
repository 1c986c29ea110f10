#pragma once

#include "io/folder.h"
#include "tools/diff/diff.h"

namespace infer {

/// "diverged", "first_divergence" and "tensors".
Json diff_to_json(const Diff& diff);
/// A line for each tensor, and what is wrong with the first that diverges.
std::string diff_to_text(const Diff& diff);

/// Writes a case for `check`: the ONNX nodes that give the first diverging tensor, with the reference's values for
/// their inputs and their output. Gives the name of that output, which is a later one if the first lies inside a
/// function.
std::string extract_case(StagedFolder& folder, const std::string& subject_path, const Diff& diff);

}  // namespace infer
