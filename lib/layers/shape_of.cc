#include "layers/shape_of.h"

#include <algorithm>

namespace infer {
namespace {

Tensor as_tensor(Dims sizes) { return Tensor::of({std::ssize(sizes)}, Shape(sizes.begin(), sizes.end())); }

}  // namespace

Dims ShapeOf::select(Dims shape) const {
  const int64_t rank = std::ssize(shape);
  const auto place = [=](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  return shape.subspan(place(start), std::max<int64_t>(place(end) - place(start), 0));
}

void ShapeOf::infer_types(Inference& node) {
  node.require_same_dtype({0});
  node.set_dtype(0, DType::kInt64);
}

void ShapeOf::infer_shapes(Inference& node) const {
  if (!node.input(0).shape) return node.set_shape(0, {kUnknown});
  const Dims sizes = select(node.shape(0));
  node.set_shape(0, {std::ssize(sizes)});
  if (is_known(sizes)) node.set_contents(0, as_tensor(sizes));
}

void ShapeOf::evaluate(Evaluation& node) const { node.set_output(0, as_tensor(select(node.shape(0)))); }

void ShapeOf::describe(Params& params) const {
  if (start != ShapeOf().start) params.add("start", start);
  if (end != ShapeOf().end) params.add("end", end);
}

void SizeOf::infer_types(Inference& node) { ShapeOf::infer_types(node); }

void SizeOf::infer_shapes(Inference& node) {
  node.set_shape(0, {});
  if (node.input(0).has_known_shape()) node.set_contents(0, Tensor::of<int64_t>({}, {element_count(node.shape(0))}));
}

void SizeOf::evaluate(Evaluation& node) { node.set_output(0, Tensor::of<int64_t>({}, {node.input(0).size()})); }

}  // namespace infer
