#pragma once

#include "importers/onnx/node_import.h"
#include "layers/elementwise.h"
#include "layers/movement.h"
#include "layers/shape_of.h"

namespace infer::onnx_import {

/// Shorthand for rules that spell an operator out in several layers.
class Formula {
 public:
  explicit Formula(NodeImport& node) : node_(node) {}

  ValueId binary(BinaryOp op, ValueId a, ValueId b) const { return node_.add(Binary{op}, {a, b}); }
  /// Either may be omitted.
  ValueId sum(ValueId a, ValueId b) const {
    return a == kNoValue ? b : b == kNoValue ? a : binary(BinaryOp::kAdd, a, b);
  }
  /// The sizes of `count` axes.
  ValueId sizes(ValueId x, int64_t first, int64_t count = 1) const {
    return node_.add(ShapeOf{first, first + count}, {x});
  }
  ValueId reshape(ValueId x, const Shape& shape) const { return node_.add(Reshape{}, {x, node_.constant_list(shape)}); }
  ValueId transpose(ValueId x, std::vector<int64_t> perm) const { return node_.add(Transpose{std::move(perm)}, {x}); }
  /// -1 if it is not known.
  int rank(ValueId x) const {
    const std::optional<Shape> shape = node_.fact(x).shape;
    return shape ? rank_of(*shape) : -1;
  }

 private:
  NodeImport& node_;
};

}  // namespace infer::onnx_import
