#pragma once

#include "infer/tensor.h"

namespace infer {

/// An aligned tensor of `dtype`, provided that nothing is lost but float precision. A fraction for an integer type, or
/// a value outside the type's range, is refused.
Tensor convert_losslessly(const Tensor& tensor, DType dtype);

/// A complex tensor as floats, with a last axis of 2; any other as it is.
Tensor as_real(const Tensor& tensor);

}  // namespace infer
