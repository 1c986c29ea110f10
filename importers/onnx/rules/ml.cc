#include "importers/onnx/rules/ml.h"

#include "layers/activate.h"
#include "layers/indexing.h"
#include "layers/movement.h"
#include "layers/reduce.h"
#include "layers/scores.h"
#include "layers/softmax.h"

namespace infer::onnx_import {

ValueId as_rows(NodeImport& node, ValueId value) {
  const std::optional<Shape> shape = node.fact(value).shape;
  return shape && shape->size() == 2 ? value : node.add(Flatten{shape && shape->size() > 2 ? 1 : -1}, {value});
}

ValueId combine(NodeImport& node, BinaryOp op, ValueId a, const Tensor& b) {
  return node.add(Binary{op}, {a, node.constant(cast(b, node.dtype_of(a)))});
}

ValueId combine(NodeImport& node, BinaryOp op, ValueId a, float b) {
  return combine(node, op, a, Tensor::of<float>({}, {b}));
}

PostTransform post_transform(const NodeImport& node) {
  return node.choice<PostTransform>("post_transform", {{"NONE", PostTransform::kNone},
                                                       {"SOFTMAX", PostTransform::kSoftmax},
                                                       {"LOGISTIC", PostTransform::kLogistic},
                                                       {"SOFTMAX_ZERO", PostTransform::kSoftmaxZero},
                                                       {"PROBIT", PostTransform::kProbit}});
}

ValueId transformed(NodeImport& node, ValueId scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::kSoftmax: return node.add(Softmax{}, {scores});
    case PostTransform::kLogistic: return node.add(Activate{{Activation::Kind::kSigmoid}}, {scores});
    case PostTransform::kSoftmaxZero: return node.add(SoftmaxZero{}, {scores});
    case PostTransform::kProbit: return node.add(Probit{}, {scores});
    default: return scores;
  }
}

ValueId with_first_class(NodeImport& node, ValueId scores, bool are_probabilities) {
  const ValueId pair = combine(node, BinaryOp::kMul, scores, Tensor::of<float>({2}, {-1, 1}));
  return are_probabilities ? combine(node, BinaryOp::kAdd, pair, Tensor::of<float>({2}, {1, 0})) : pair;
}

void set_classes(NodeImport& node, const Tensor& labels, ValueId merits, ValueId scores) {
  const ValueId winners = node.add(ArgReduce{.axis = 1, .keep_dims = false}, {merits});
  node.set_output(0, node.add(Gather{}, {node.constant(labels), winners}));
  node.set_output(1, node.converted(transformed(node, scores, post_transform(node)), DType::kFloat32));
}

}  // namespace infer::onnx_import
