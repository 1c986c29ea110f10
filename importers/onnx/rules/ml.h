#pragma once

#include "importers/onnx/node_import.h"
#include "layers/elementwise.h"

// The pieces that the operators of ai.onnx.ml are put together from.
namespace infer::onnx_import {

inline constexpr std::string_view kMlNumbers = "float32, float64, int32, int64";

/// A vector becomes a matrix of one row.
ValueId as_rows(NodeImport& node, ValueId value);

/// `a op b`, with `b` brought to the type of `a`.
ValueId combine(NodeImport& node, BinaryOp op, ValueId a, const Tensor& b);
ValueId combine(NodeImport& node, BinaryOp op, ValueId a, float b);

/// In the order of TreeEnsemble's numbers.
enum class PostTransform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

PostTransform post_transform(const NodeImport& node);
ValueId transformed(NodeImport& node, ValueId scores, PostTransform transform);

/// A single column of scores for a second class, preceded by those that this implies for the first: what they lack to
/// 1 if they are probabilities, else their negation.
ValueId with_first_class(NodeImport& node, ValueId scores, bool are_probabilities);

/// Sets a classifier's outputs: for each row the label of the first highest of `merits`, and `scores` transformed.
void set_classes(NodeImport& node, const Tensor& labels, ValueId merits, ValueId scores);

}  // namespace infer::onnx_import
