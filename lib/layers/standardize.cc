#include "layers/standardize.h"

#include "layers/operand_checks.h"

namespace infer {

void Standardize::infer_shapes(Inference& node) {
  require_floats(node, 0, "X");
  require_shape(node, 1, "offset", {kUnknown});
  require_shape(node, 2, "scale", node.shape(1));
  require(may_broadcast_to(node.shape(1), node.shape(0)), "it has {} offsets and scales, but X has the shape {}",
          node.shape(1)[0], show(node.shape(0)));
  node.set_shape(0, node.shape(0));
}

void Standardize::evaluate(Evaluation& node) {
  visit_widened(node.input(0).dtype(), [&]<class T>() {
    std::vector<T> values = node.read<T>(0);
    const std::vector<T> offsets = node.read<T>(1);
    const std::vector<T> scales = node.read<T>(2);
    for (size_t index = 0; index < values.size(); ++index) {
      values[index] = (values[index] - offsets[index % offsets.size()]) * scales[index % scales.size()];
    }
    node.write(0, values);
  });
}

}  // namespace infer
