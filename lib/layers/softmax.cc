#include "layers/softmax.h"

#include <algorithm>
#include <cmath>

#include "layers/lines.h"
#include "layers/operand_checks.h"

namespace infer {

AxisSplit Softmax::split(Dims shape) const {
  return flatten ? split_from(shape, axis) : split_at(shape, normalize_axis(axis, rank_of(shape)));
}

void Softmax::infer_shapes(Inference& node) const {
  require_floats(node, 0, "the input");
  normalize_axis(axis, node.rank(0));
  node.set_shape(0, node.shape(0));
}

void Softmax::evaluate(Evaluation& node) const {
  std::vector<double> values = node.read<double>(0);
  change_lines(values, split(node.shape(0)), [this](std::span<double> line) {
    const double largest = *std::max_element(line.begin(), line.end());
    // The largest term, 1, is kept apart, or it would swallow a small rest, and with it a logarithm near zero.
    double rest = 0;
    int64_t ones = 0;
    for (const double x : line) {
      if (x - largest != 0 || ones++ > 0) rest += std::exp(x - largest);
    }
    for (double& x : line) x = log ? x - largest - std::log1p(rest) : std::exp(x - largest) / (1 + rest);
  });
  node.write(0, values);
}

double Softmax::operations(const Inference& node) { return 5.0 * element_count(node.shape(0)); }

void Softmax::describe(Params& params) const {
  params.add("axis", axis);
  if (flatten) params.add("flatten", true);
}

}  // namespace infer
