// The layers of movement.h that leave the elements in their order.

#include <algorithm>

#include "layers/movement.h"
#include "layers/shape_input.h"
#include "layers/strided.h"

namespace infer {
namespace {

void share_elements(Evaluation& node) { node.set_output(0, node.input(0).reshaped(node.output_shape(0))); }

}  // namespace

void Reshape::infer_shapes(Inference& node) const {
  const int64_t rank = list_length(node, 1);
  if (rank == kUnknown) return;
  std::optional<Shape> given = node.integers(1);
  if (!given) return node.set_shape(0, Shape(rank, kUnknown));
  const std::optional<Shape>& input = node.input(0).shape;
  // Sizes that are copied while unknown stand on both sides, and so cancel.
  Shape uncopied = input.value_or(Shape{kUnknown});
  Shape shape = *given;
  int64_t stated = 1;
  int open_axis = -1;
  for (int axis = 0; axis < rank; ++axis) {
    int64_t& size = shape[axis];
    require(size >= -1, "the new shape holds the size {}", size);
    if (size == -1) {
      require(open_axis < 0, "the new shape may hold -1 once, but does on axes {} and {}", open_axis, axis);
      open_axis = axis;
      continue;
    }
    if (size == 0 && !allow_zero) {
      require(!input || axis < rank_of(*input), "the new shape copies axis {}, which the input lacks", axis);
      size = input ? (*input)[axis] : kUnknown;
      if (input && size == kUnknown) uncopied[axis] = 1;
    }
    if (size != kUnknown) stated = multiply_sizes(stated, size);
  }
  const int64_t count = element_count(uncopied);
  if (count != kUnknown) {
    const bool fits = open_axis < 0 ? count == stated : stated != 0 && count % stated == 0;
    require(fits, "cannot reshape {} to {}", show(input ? *input : uncopied), show(*given));
    if (open_axis >= 0) shape[open_axis] = count / stated;
  }
  node.set_shape(0, std::move(shape));
}

void Reshape::evaluate(Evaluation& node) { share_elements(node); }

void Flatten::infer_shapes(Inference& node) const {
  const Shape& shape = node.shape(0);
  const int rank = rank_of(shape);
  const int split = axis == rank ? rank : normalize_axis(axis, rank);
  node.set_shape(0, {element_count(shape, 0, split), element_count(shape, split, rank)});
}

void Flatten::evaluate(Evaluation& node) { share_elements(node); }

void Flatten::describe(Params& params) const { params.add("axis", axis); }

void Squeeze::infer_shapes(Inference& node) {
  Shape shape = node.shape(0);
  const int64_t count = node.has_input(1) ? list_length(node, 1) : 0;
  if (count == kUnknown) return;
  if (count == 0) {
    if (!is_known(shape)) return;
    std::erase(shape, 1);
    return node.set_shape(0, std::move(shape));
  }
  require(count <= rank_of(shape), "cannot remove {} axes from the shape {}", count, show(shape));
  const std::optional<Shape> given = node.integers(1);
  if (!given) return node.set_shape(0, Shape(shape.size() - count, kUnknown));
  std::vector<int> axes = normalize_axes(*given, rank_of(shape));
  std::sort(axes.rbegin(), axes.rend());
  for (const int axis : axes) {
    require(may_equal(shape[axis], 1), "cannot remove axis {} of {}, whose size is not 1", axis, show(node.shape(0)));
    shape.erase(shape.begin() + axis);
  }
  node.set_shape(0, std::move(shape));
}

void Squeeze::evaluate(Evaluation& node) { share_elements(node); }

void Unsqueeze::infer_shapes(Inference& node) {
  const int64_t count = list_length(node, 1);
  if (count == kUnknown) return;
  const int rank = node.rank(0) + static_cast<int>(count);
  const std::optional<Shape> given = node.integers(1);
  if (!given) return node.set_shape(0, Shape(rank, kUnknown));
  Shape shape(rank, 0);
  for (const int axis : normalize_axes(*given, rank)) shape[axis] = 1;
  auto next = node.shape(0).begin();
  for (int64_t& size : shape) {
    if (size == 0) size = *next++;
  }
  node.set_shape(0, std::move(shape));
}

void Unsqueeze::evaluate(Evaluation& node) { share_elements(node); }

}  // namespace infer
