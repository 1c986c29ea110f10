#pragma once

#include <optional>
#include <string>
#include <vector>

#include "importers/onnx/value_proto.h"

namespace infer {

/// A part of a model, as a model of its own.
struct Excerpt {
  std::string bytes;  ///< An ONNX file that holds its weights.
  std::vector<NamedValue> inputs;
};

/// The nodes of a model's file that compute `output` from the nearest of the `known` values, among which must be the
/// model's inputs. Nothing if no node of the main graph gives `output`, as when it lies inside a function.
std::optional<Excerpt> excerpt_of(const std::string& path, const NamedValue& output,
                                  const std::vector<NamedValue>& known);

}  // namespace infer
