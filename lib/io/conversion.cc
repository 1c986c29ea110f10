#include "io/conversion.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "core/convert.h"
#include "core/fail.h"

namespace infer {
namespace {

bool is_real_number(DType dtype) { return is_float(dtype) || is_integer(dtype) || dtype == DType::kBool; }

bool fits(double value, IntegerRange range) {
  return value >= static_cast<double>(range.lowest) && value < static_cast<double>(range.highest) + 1;
}

template <class T>
void require_integers(const Tensor& tensor, DType dtype) {
  const IntegerRange range = dtype == DType::kBool ? IntegerRange{0, 1} : integer_range(dtype);
  int64_t index = 0;
  for (const T value : to_vector<T>(tensor)) {
    bool inside = false;
    if constexpr (std::is_floating_point_v<T>) {
      require(value == std::trunc(value), "expected integers for {}, found {} at element {}", dtype, value, index);
      inside = fits(value, range);
    } else {
      inside = std::cmp_greater_equal(value, range.lowest) && std::cmp_less_equal(value, range.highest);
    }
    require(inside, "{} at element {} is outside the range of {}, {} to {}", value, index, dtype, range.lowest,
            range.highest);
    ++index;
  }
}

void require_no_overflow(const Tensor& from, const Tensor& to) {
  const std::vector<double> before = to_vector<double>(from);
  const std::vector<double> after = to_vector<double>(to);
  for (size_t i = 0; i < before.size(); ++i) {
    require(std::isfinite(after[i]) || !std::isfinite(before[i]), "{} at element {} is outside the range of {}",
            before[i], i, to.dtype());
  }
}

}  // namespace

Tensor convert_losslessly(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype || dtype == DType::kUndefined) return aligned(tensor);
  require(is_real_number(tensor.dtype()) && is_real_number(dtype), "expected the type {}, found {}", dtype,
          tensor.dtype());
  Tensor converted = cast(tensor, dtype, Overflow::kToNonFinite);
  if (is_float(dtype)) {
    require_no_overflow(tensor, converted);
  } else {
    visit_widened(tensor.dtype(), [&]<class T>() { require_integers<T>(tensor, dtype); });
  }
  return converted;
}

Tensor as_real(const Tensor& tensor) {
  if (tensor.dtype() != DType::kComplex64 && tensor.dtype() != DType::kComplex128) return tensor;
  Shape shape = tensor.shape();
  shape.push_back(2);
  Tensor parts(tensor.dtype() == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64, std::move(shape));
  if (parts.size() != 0) std::memcpy(parts.bytes(), tensor.bytes(), parts.byte_size());
  return parts;
}

}  // namespace infer
