#include "layers/activate.h"

#include <algorithm>

#include "layers/epilogue.h"
#include "layers/operand_checks.h"

namespace infer {

void Activate::infer_shapes(Inference& node) {
  require_floats(node.dtype(0));
  node.set_shape(0, node.shape(0));
}

void Activate::evaluate(Evaluation& node) const {
  std::vector<double> values = node.read<double>(0);
  std::ranges::transform(values, values.begin(), activation);
  node.write(0, values);
}

void Activate::describe(Params& params) const { infer::describe(activation, params); }

}  // namespace infer
