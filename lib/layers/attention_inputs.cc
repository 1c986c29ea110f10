#include "layers/attention_inputs.h"

#include <algorithm>

namespace infer {

void PaddingMask::fill(const int32_t* padding, Dims padding_shape, float* mask, Dims shape) const {
  const int64_t batches = shape[0];
  const int64_t rows = shape[2];
  const int64_t keys = shape[3];
  for (int64_t row = 0; row < batches * rows; ++row, mask += keys) {
    if (padding_shape.size() == 1) {
      const int64_t start = padding_shape[0] == 2 * batches ? padding[batches + row] : 0;
      for (int64_t key = 0; key < keys; ++key) mask[key] = key >= start && key < padding[row] ? 0 : hidden;
    } else if (const int64_t pitch = padding_shape.back(); pitch < keys) {
      std::fill_n(mask, keys, 0.0F);
    } else {
      // In a mask of all places, the queries are the last of the keys.
      const int64_t source = padding_shape.size() == 4 ? row / rows * pitch + keys - rows + row % rows : row;
      for (int64_t key = 0; key < keys; ++key) mask[key] = padding[source * pitch + key] > 0 ? 0 : hidden;
    }
  }
}

void PaddingMask::infer_types(Inference& node) {
  require(node.dtype(kPadding) == DType::kInt32, "expected a mask of type int32, found {}", node.dtype(kPadding));
  node.set_dtype(0, node.dtype(kKey));
}

void PaddingMask::infer_shapes(Inference& node) {
  const Shape& padding = node.shape(kPadding);
  const Shape& key = node.shape(kKey);
  require(key.size() == 3 || key.size() == 4, "expected keys of rank 3 or 4, found {}", show(key));
  require(!node.has_input(kPastKey) || node.rank(kPastKey) == 4, "expected past keys of rank 4");
  const int64_t batches = key[0];
  const int64_t keys = add_sizes(key.end()[-2], node.has_input(kPastKey) ? node.shape(kPastKey)[2] : 0);
  int64_t rows = 1;
  bool fits = false;
  if (padding.size() == 1) {
    fits = may_equal(padding[0], batches) || padding[0] == 2 * batches || padding[0] == 3 * batches + 2;
  } else if (padding.size() == 2) {
    fits = may_equal(padding, Shape{batches, keys}) || (may_equal(padding[1], 1) && keys != 1);
  } else if (padding.size() == 3) {
    fits = may_equal(padding, Shape{batches, kUnknown, keys});
    rows = padding[1];
  } else if (padding.size() == 4) {
    fits =
        may_equal(padding, Shape{batches, 1, padding[3], kUnknown}) && (padding[3] == kUnknown || padding[3] >= keys);
    rows = key.end()[-2];
  }
  require(fits, "the mask {} does not fit the batch and keys {}", show(padding), show(Shape{batches, keys}));
  node.set_shape(0, {batches, 1, rows, keys});
}

void PaddingMask::evaluate(Evaluation& node) const {
  const Tensor padding = aligned(node.input(kPadding));
  Tensor mask(DType::kFloat32, node.output_shape(0));
  fill(padding.values<int32_t>().data(), padding.shape(), mask.values<float>().data(), mask.shape());
  node.set_output(0, cast(mask, node.output_dtype(0)));
}

void PaddingMask::describe(Params& params) const { params.add("mask_filter_value", hidden); }

void AppendToCache::check_position(int64_t position, int64_t count, int64_t past_length, int64_t length) {
  require(position >= 0 && position <= past_length, "the sequence length implies {} past entries, but the cache has {}",
          position, past_length);
  require(count <= length - position, "{} past and {} new entries do not fit a total sequence length of {}", position,
          count, length);
}

void AppendToCache::infer_types(Inference& node) {
  node.require_same_dtype({kNew, kPast});
  require(node.dtype(kPositions) == DType::kInt64, "expected positions of type int64, found {}",
          node.dtype(kPositions));
  node.set_dtype(0, node.dtype(kNew));
}

void AppendToCache::infer_shapes(Inference& node) {
  Shape shape = node.shape(kNew);
  require(shape.size() == 4, "expected new entries [B, H, S, D], found {}", show(shape));
  require(may_equal(node.shape(kPositions), Shape{shape[0]}), "expected a length for each sequence of {}, found {}",
          show(shape), show(node.shape(kPositions)));
  shape[2] = kUnknown;
  int64_t past_length = 0;
  if (node.has_input(kPast)) {
    require(may_equal(node.shape(kPast), shape), "expected a past of shape {}, found {}", show(shape),
            show(node.shape(kPast)));
    past_length = node.shape(kPast)[2];
  }
  if (const auto length = node.integers(kLength); length && past_length != kUnknown) {
    require(length->size() == 1 && length->front() >= 0, "the total sequence length must be one number, not negative");
    shape[2] = std::max(past_length, length->front());
  }
  node.set_shape(0, shape);
}

void AppendToCache::evaluate(Evaluation& node) {
  const Shape& shape = node.output_shape(0);
  const int64_t count = node.shape(kNew)[2];
  const int64_t past_length = node.has_input(kPast) ? node.shape(kPast)[2] : 0;
  const int64_t depth = shape[3];
  const std::vector<int64_t> positions = node.read<int64_t>(kPositions);
  Tensor cache = zeros(node.output_dtype(0), shape);
  for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
    const int64_t position = positions[head / shape[1]];
    check_position(position, count, past_length, shape[2]);
    const int64_t first = head * shape[2] * depth;
    if (position > 0) copy_elements(node.input(kPast), head * past_length * depth, cache, first, position * depth);
    copy_elements(node.input(kNew), head * count * depth, cache, first + position * depth, count * depth);
  }
  node.set_output(0, cache);
}

}  // namespace infer
