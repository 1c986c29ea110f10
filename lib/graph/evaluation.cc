#include "graph/evaluation.h"

namespace infer {

const Value& Evaluation::input_value(size_t index) const {
  require(has_input(index), "input {} is required, but missing", index);
  return *inputs_[index];
}

const Shape& Evaluation::output_shape(size_t index) const {
  if (!facts_[index].has_known_shape()) fail(ErrorKind::kFailure, "the shape of output {} was left open", index);
  return *facts_[index].shape;
}

Tensor& Evaluation::output(size_t index) {
  Tensor& tensor = outputs_.at(index).tensor();
  if (!tensor.defined()) tensor = Tensor(output_dtype(index), output_shape(index));
  return tensor;
}

void Evaluation::set_output(size_t index, Value value) {
  if (index < outputs_.size()) outputs_[index] = std::move(value);
}

BodyRunner& Evaluation::bodies() const {
  require(environment_.bodies != nullptr, "the node has no nested graphs");
  return *environment_.bodies;
}

}  // namespace infer
