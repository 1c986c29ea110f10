#include "api/internals.h"

namespace infer {

Model Model::load(const std::string& path) {
  return Model(std::make_shared<const State>(State{path, import_onnx(path)}));
}

const std::vector<Port>& Model::inputs() const { return state_->imported.inputs; }
const std::vector<Port>& Model::optional_inputs() const { return state_->imported.optional_inputs; }
const std::vector<Port>& Model::outputs() const { return state_->imported.outputs; }

}  // namespace infer
