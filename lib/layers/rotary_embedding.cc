#include "layers/rotary_embedding.h"

#include "layers/attention.h"
#include "layers/operand_checks.h"

namespace infer {

Shape RotaryEmbedding::heads_shape(Dims x, Dims table) const {
  if (x.size() != 3 || heads != 0) return shape_by_heads(x, heads);
  const int64_t depth = multiply_sizes(table.back(), 2);
  if (x[2] == kUnknown || depth == kUnknown) return {x[0], kUnknown, x[1], depth};
  require(depth > 0 && x[2] % depth == 0, "{} channels do not split into heads of {}", x[2], depth);
  return {x[0], x[2] / depth, x[1], depth};
}

int64_t RotaryEmbedding::position(const int64_t* positions, Dims positions_shape, int64_t batch, int64_t place,
                                  int64_t rows) {
  const int64_t columns = positions_shape.size() == 2 ? positions_shape[1] : 1;
  const int64_t* given = positions + (positions_shape.empty() || positions_shape[0] == 1 ? 0 : batch * columns);
  const int64_t start = given[columns == 1 ? 0 : place];
  const int64_t step = columns == 1 ? place : 0;
  require(start >= 0 && start < rows - step, "position {} is outside the rotary tables, which have {} rows",
          start < 0 || start >= rows ? start : start + step, rows);
  return start + step;
}

void RotaryEmbedding::infer_types(Inference& node) {
  node.require_same_dtype({kX, kCos, kSin});
  require_floats(node.dtype(kX));
  if (node.has_input(kPositions)) {
    require(node.dtype(kPositions) == DType::kInt64, "expected positions of type int64, found {}",
            node.dtype(kPositions));
  }
  node.set_dtype(0, node.dtype(kX));
}

void RotaryEmbedding::infer_shapes(Inference& node) const {
  const Shape& table = node.shape(kCos);
  const size_t table_rank = node.has_input(kPositions) ? 2 : 3;
  require(table.size() == table_rank && may_equal(table, node.shape(kSin)),
          "expected cos and sin of one shape and rank {}, found {} and {}", table_rank, show(table),
          show(node.shape(kSin)));
  const Shape x = heads_shape(node.shape(kX), table);
  const int64_t covered = multiply_sizes(table.back(), 2);
  require(rotated == 0 || may_equal(rotated, covered), "cos and sin cover {} channels, but {} are to be turned",
          covered, rotated);
  require(x[3] == kUnknown || covered <= x[3], "cos and sin cover {} channels, but a head has {}", covered, x[3]);
  if (node.has_input(kPositions)) {
    const Shape& positions = node.shape(kPositions);
    require(may_broadcast_to(positions, positions.size() == 1 ? Shape{x[0]} : Shape{x[0], x[2]}),
            "the positions {} do not fit the input {}", show(positions), show(node.shape(kX)));
  } else {
    require(may_broadcast_to(table, Shape{x[0], x[2], kUnknown}), "cos and sin {} do not fit the input {}", show(table),
            show(node.shape(kX)));
  }
  node.set_shape(0, node.shape(kX));
}

void RotaryEmbedding::evaluate(Evaluation& node) const {
  const Shape& table = node.shape(kCos);
  const Shape shape = heads_shape(node.shape(kX), table);
  const int64_t pairs = table.back();
  const Shape table_strides = broadcast_strides(table, 3);
  const std::vector<double> cos = node.read<double>(kCos);
  const std::vector<double> sin = node.read<double>(kSin);
  const auto positions = node.has_input(kPositions) ? node.read<int64_t>(kPositions) : std::vector<int64_t>();
  std::vector<double> values = node.read<double>(kX);
  for (int64_t row = 0; row * shape[3] < std::ssize(values); ++row) {
    const int64_t batch = row / (shape[1] * shape[2]);
    const int64_t place = (node.shape(kX).size() == 4 ? row : row / shape[1]) % shape[2];
    const int64_t angles = node.has_input(kPositions)
                               ? position(positions.data(), node.shape(kPositions), batch, place, table[0]) * pairs
                               : batch * table_strides[0] + place * table_strides[1];
    for (int64_t pair = 0; pair < pairs; ++pair) {
      double& first = values[row * shape[3] + (interleaved ? 2 * pair : pair)];
      double& second = (&first)[interleaved ? 1 : pairs];
      const double turned = first * cos[angles + pair] - second * sin[angles + pair];
      second = first * sin[angles + pair] + second * cos[angles + pair];
      first = turned;
    }
  }
  node.write(0, values);
}

double RotaryEmbedding::operations(const Inference& node) { return 3.0 * element_count(node.shape(kX)); }

void RotaryEmbedding::describe(Params& params) const {
  if (heads > 0) params.add("num_heads", heads);
  if (rotated > 0) params.add("rotary_embedding_dim", rotated);
  params.add("interleaved", interleaved);
}

}  // namespace infer
