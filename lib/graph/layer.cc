#include "graph/layer.h"

namespace infer {

Layer::Held::~Held() = default;

std::string_view Layer::Held::name() const { return type; }

void Layer::Held::infer_types(Inference& node) const {
  node.require_same_dtype({0});
  for (size_t index = 0; index < node.output_count(); ++index) node.set_dtype(index, node.dtype(0));
}

double Layer::Held::operations(const Inference& node) const {
  const Fact& output = node.output(0);
  return output.has_known_shape() ? static_cast<double>(element_count(*output.shape)) : 0;
}

DType Layer::Held::precision(const Inference& node) const {
  return node.has_input(0) ? node.dtype(0) : node.output(0).type.dtype;
}

}  // namespace infer
