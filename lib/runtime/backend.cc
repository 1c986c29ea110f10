#include "runtime/backend.h"

namespace infer {

Tensor& reuse_or_allocate(Value& output, DType dtype, const Shape& shape) {
  const bool fits = output.is_tensor() && output.tensor().exclusive() && output.tensor().dtype() == dtype &&
                    output.tensor().shape() == shape;
  if (!fits) output = Tensor(dtype, shape);
  return output.tensor();
}

}  // namespace infer
