#include "layers/cast.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

namespace infer {
namespace {

bool is_castable(DType dtype) {
  return is_float(dtype) || is_integer(dtype) || dtype == DType::kBool || dtype == DType::kString;
}

// The shortest text that reads back as the same number.
template <class T>
std::string to_text(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return "NaN";
    if (std::isinf(value)) return value < 0 ? "-INF" : "INF";
  }
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

Tensor to_strings(const Tensor& numbers) {
  Tensor result(DType::kString, numbers.shape());
  visit_widened(numbers.dtype(), [&]<class T>() {
    std::ranges::transform(to_vector<T>(numbers), result.values<std::string>().begin(), to_text<T>);
  });
  return result;
}

// Writes the number that `text` spells, if all of it spells one of type T.
template <class T>
bool parse_into(std::string_view text, Tensor& result, int64_t index) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return false;
  write_elements<T>({&value, 1}, result, index);
  return true;
}

Tensor from_strings(const Tensor& strings, DType dtype) {
  Tensor result(dtype, strings.shape());
  int64_t index = 0;
  for (const std::string& whole : strings.values<std::string>()) {
    std::string_view text = whole;
    while (text.ends_with(' ')) text.remove_suffix(1);
    while (text.starts_with(' ')) text.remove_prefix(1);
    if (text.starts_with('+')) text.remove_prefix(1);
    // Integers first: the largest would lose digits on their way through a double.
    const bool exact =
        is_integer(dtype) && (parse_into<int64_t>(text, result, index) || parse_into<uint64_t>(text, result, index));
    require(exact || parse_into<double>(text, result, index), "cannot read the string \"{}\" as {}", whole, dtype);
    ++index;
  }
  return result;
}

// Encoding rounds up by itself, and decides what becomes of numbers out of range.
Tensor rounded_to_powers(const Tensor& numbers, PowerRounding rounding) {
  std::vector<double> values = to_vector<double>(numbers);
  for (double& value : values) {
    const double magnitude = std::fabs(value);
    if (!(magnitude >= 0x1p-127 && magnitude <= 0x1p127)) continue;
    const double below = std::ldexp(1.0, std::ilogb(magnitude));
    value = rounding == PowerRounding::kNearest && magnitude >= 1.5 * below ? 2 * below : below;
  }
  return from_vector(DType::kFloat64, numbers.shape(), values);
}

// The standard leaves open what a float out of range becomes. For the packed integers its reference gives 0.
Tensor zeroed_outside(const Tensor& numbers, IntegerRange range) {
  std::vector<double> values = to_vector<double>(numbers);
  for (double& value : values) {
    if (std::trunc(value) < range.lowest || std::trunc(value) > range.highest) value = 0;
  }
  return from_vector(DType::kFloat64, numbers.shape(), values);
}

}  // namespace

void Cast::infer_types(Inference& node) const {
  node.require_same_dtype({0});
  require(node.dtype(0) == to || (is_castable(node.dtype(0)) && is_castable(to)), "cannot cast {} to {}", node.dtype(0),
          to);
  node.set_dtype(0, to);
}

void Cast::infer_shapes(Inference& node) { node.set_shape(0, node.shape(0)); }

void Cast::evaluate(Evaluation& node) const {
  Tensor tensor = node.input(0);
  if (tensor.dtype() == to) return node.set_output(0, tensor);
  if (to == DType::kString) return node.set_output(0, to_strings(tensor));
  if (tensor.dtype() == DType::kString) tensor = from_strings(tensor, is_float(to) ? DType::kFloat64 : to);
  if (to == DType::kFloat8E8M0 && rounding != PowerRounding::kUp) tensor = rounded_to_powers(tensor, rounding);
  if (is_float(tensor.dtype()) && is_integer(to) && bits(to) < 8) tensor = zeroed_outside(tensor, integer_range(to));
  node.set_output(0, cast(tensor, to, overflow));
}

void Cast::describe(Params& params) const {
  params.add("to", name(to));
  if (overflow != Overflow::kSaturate) params.add("saturate", false);
  if (rounding != PowerRounding::kUp) params.add("round_mode", rounding == PowerRounding::kDown ? "down" : "nearest");
}

void BitCast::infer_types(Inference& node) const {
  node.require_same_dtype({0});
  const DType from = node.dtype(0);
  require(from != DType::kString && to != DType::kString && bits(from) == bits(to),
          "cannot read the bits of {} as {}: the types must be numbers of one width", from, to);
  node.set_dtype(0, to);
}

void BitCast::infer_shapes(Inference& node) { node.set_shape(0, node.shape(0)); }

void BitCast::evaluate(Evaluation& node) const {
  Tensor& result = node.output(0);
  if (result.size() == 0) return;
  std::memcpy(result.bytes(), node.input(0).bytes(), result.byte_size());
  // Everything else relies on a bool being 0 or 1.
  if (to == DType::kBool) write_elements<int64_t>(to_vector<int64_t>(result), result, 0);
}

void BitCast::describe(Params& params) const { params.add("to", name(to)); }

}  // namespace infer
