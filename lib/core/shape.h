#pragma once

#include <span>
#include <string>

#include "core/fail.h"
#include "infer/tensor.h"

namespace infer {

/// A size that is not known before the model runs.
inline constexpr int64_t kUnknown = -1;

using Dims = std::span<const int64_t>;

inline int rank_of(Dims shape) { return static_cast<int>(shape.size()); }
bool is_known(Dims shape);

/// Size arithmetic that refuses to overflow. kUnknown in gives kUnknown out.
int64_t multiply_sizes(int64_t a, int64_t b);
int64_t add_sizes(int64_t a, int64_t b);

/// The number of elements, or kUnknown.
int64_t element_count(Dims shape);
/// The same for the axes from `begin` up to `end`.
int64_t element_count(Dims shape, int begin, int end);
size_t byte_count(DType dtype, int64_t elements);

inline bool may_equal(int64_t a, int64_t b) { return a == b || a == kUnknown || b == kUnknown; }
bool may_equal(Dims a, Dims b);

/// An axis counted from the front. Negative ones count from the back; any other outside the rank is refused.
int normalize_axis(int64_t axis, int rank);

/// The shape that NumPy's broadcasting makes of two; refuses those that do not fit.
Shape broadcast_shapes(Dims a, Dims b);
/// Whether `from` can be stretched to `to` without `to` changing.
bool may_broadcast_to(Dims from, Dims to);

/// Row-major strides in elements.
Shape dense_strides(Dims shape);
/// The strides with which a dense tensor of `shape` is read under a broadcast to `rank` axes.
Shape broadcast_strides(Dims shape, int rank);

/// Steps a row-major index through a shape. False once it has wrapped around to the start.
bool next_index(std::span<int64_t> index, Dims shape);
int64_t offset_of(Dims index, Dims strides);

/// A shape seen as (outer, length, inner) around one axis.
struct AxisSplit {
  int64_t outer;
  int64_t length;
  int64_t inner;
};
AxisSplit split_at(Dims shape, int axis);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

/// Formats as "[1, 3, ?, ?]".
struct ShownShape {
  Dims dims;
};
inline ShownShape show(Dims shape) { return {shape}; }

}  // namespace infer

template <>
struct fmt::formatter<infer::ShownShape> : infer::PlainFormatter {
  static format_context::iterator format(infer::ShownShape shape, format_context& context);
};
