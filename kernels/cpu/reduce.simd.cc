#include "kernels/cpu/reduce.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "kernels/cpu/simd_functions.h"
#include "kernels/cpu/simd_rows.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

template <ReduceOp kOp>
struct Reducer {
  static constexpr bool kSums = kOp == ReduceOp::kSum || kOp == ReduceOp::kL1 || kOp == ReduceOp::kSumSquare;
  static constexpr float kIdentity = kSums                    ? 0
                                     : kOp == ReduceOp::kProd ? 1
                                     : kOp == ReduceOp::kMin  ? top_of<float>()
                                                              : bottom_of<float>();

  static HWY_INLINE Floats term(Floats x) {
    return kOp == ReduceOp::kL1 ? hn::Abs(x) : kOp == ReduceOp::kSumSquare ? x * x : x;
  }
  static HWY_INLINE Floats combine(Floats x, Floats total) {
    if constexpr (kSums) return total + x;
    if constexpr (kOp == ReduceOp::kProd) return total * x;
    return kOp == ReduceOp::kMin ? smaller(total, x) : larger(total, x);
  }

  static HWY_INLINE float of_row(const float* x, int64_t length) {
    const auto terms = [](Floats v) INFER_INLINE { return term(v); };
    if constexpr (kSums) return static_cast<float>(sum_row(x, length, 0, terms));
    const Floats lanes = fold_row(x, length, splat(kIdentity), splat(kIdentity), terms,
                                  [](Floats v, Floats total) INFER_INLINE { return combine(v, total); });
    if constexpr (kOp == ReduceOp::kProd) {
      std::array<float, kLanes> factors;
      store(lanes, factors.data());
      float product = 1;
      for (const float factor : factors) product *= factor;
      return product;
    }
    if (!hn::AllFalse(FloatTag(), hn::IsNaN(lanes))) return std::numeric_limits<float>::quiet_NaN();
    return kOp == ReduceOp::kMin ? -max_of_lanes(hn::Neg(lanes)) : max_of_lanes(lanes);
  }

  // kVectors vectors of columns, the last with `last` lanes. Summing by blocks keeps the error of long columns small.
  template <int kVectors>
  static HWY_INLINE void of_columns(const float* x, int64_t length, int64_t pitch, int64_t last, float* y) {
    constexpr int64_t kBlock = 256;
    const auto lanes = [=](int k) INFER_INLINE { return k == kVectors - 1 ? last : kLanes; };
    Floats totals[kVectors];
    unroll<kVectors>([&](auto k) INFER_INLINE { totals[k] = splat(kIdentity); });
    for (int64_t first = 0; first < length; first += kBlock) {
      Floats parts[kVectors];
      unroll<kVectors>([&](auto k) INFER_INLINE { parts[k] = splat(kIdentity); });
      for (int64_t row = first; row < std::min(first + kBlock, length); ++row) {
        unroll<kVectors>([&](auto k) INFER_INLINE {
          parts[k] = combine(term(load(x + row * pitch + k * kLanes, lanes(k))), parts[k]);
        });
      }
      unroll<kVectors>([&](auto k) INFER_INLINE { totals[k] = combine(parts[k], totals[k]); });
    }
    unroll<kVectors>([&](auto k) INFER_INLINE { store(totals[k], y + k * kLanes, lanes(k)); });
  }
};

// Calls `visit(x, offset of the result, columns)` for strips of up to kWidth columns.
template <int64_t kWidth, class Visitor>
HWY_INLINE void for_each_strip(const float* x, AxisSplit split, const Visitor& visit) {
  const int64_t strips = ceil_div(split.inner, kWidth);
  const int64_t grain = grain_for(split.length * std::min(kWidth, split.inner));
  parallel_for(split.outer * strips, grain, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t outer = item / strips;
      const int64_t first = item % strips * kWidth;
      visit(x + outer * split.length * split.inner + first, outer * split.inner + first,
            std::min(kWidth, split.inner - first));
    }
  });
}

template <ReduceOp kOp>
void reduce(const void* input, void* output, AxisSplit split) {
  using Op = Reducer<kOp>;
  const auto* x = static_cast<const float*>(input);
  auto* y = static_cast<float*>(output);
  if (split.inner == 1) {
    return parallel_for(split.outer, grain_for(split.length + 2 * kLanes), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) y[row] = Op::of_row(x + row * split.length, split.length);
    });
  }
  for_each_strip<4 * kLanes>(x, split, [&](const float* from, int64_t target, int64_t columns) INFER_INLINE {
    if (columns == 4 * kLanes) return Op::template of_columns<4>(from, split.length, split.inner, kLanes, y + target);
    for (int64_t i = 0; i < columns; i += 2 * kLanes) {
      const int64_t left = columns - i;
      if (left > kLanes) {
        Op::template of_columns<2>(from + i, split.length, split.inner, left - kLanes, y + target + i);
      } else {
        Op::template of_columns<1>(from + i, split.length, split.inner, left, y + target + i);
      }
    }
  });
}

template <bool kLargest>
HWY_INLINE int64_t find_in_row(const float* x, int64_t length) {
  const Floats best = splat(Reducer < kLargest ? ReduceOp::kMax : ReduceOp::kMin > ::of_row(x, length));
  // The row holds the extreme, so the search ends before the lanes past the row's end could match.
  for (int64_t first = 0;; first += kLanes) {
    const Floats values = load(x + first, length - first);
    const int64_t lane = hn::FindFirstTrue(FloatTag(), hn::Or(values == best, hn::IsNaN(values)));
    if (lane >= 0) return first + lane;
  }
}

template <bool kLargest>
void arg_reduce(const void* input, void* output, AxisSplit split) {
  const auto* x = static_cast<const float*>(input);
  auto* y = static_cast<int64_t*>(output);
  if (split.inner == 1) {
    return parallel_for(split.outer, grain_for(2 * split.length + 2 * kLanes), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) y[row] = find_in_row<kLargest>(x + row * split.length, split.length);
    });
  }
  for_each_strip<kLanes>(x, split, [&](const float* from, int64_t target, int64_t columns) INFER_INLINE {
    Floats best = load(from, columns);
    Ints position = splat(0);
    for (int32_t row = 1; row < split.length; ++row) {
      const Floats values = load(from + row * split.inner, columns);
      const auto stays = hn::Or(kLargest ? values <= best : values >= best, hn::IsNaN(best));
      best = hn::IfThenElse(stays, best, values);
      position = hn::IfThenElse(hn::RebindMask(IntTag(), stays), position, splat(row));
    }
    std::array<int32_t, kLanes> lanes;
    store(position, lanes.data());
    for (int64_t i = 0; i < columns; ++i) y[target + i] = lanes[i];
  });
}

}  // namespace

template <Isa kTarget>
ReduceKernel VectorReduce<kTarget>::run(ReduceOp op) {
  using enum ReduceOp;
  switch (op) {
    case kSum: return reduce<kSum>;
    case kProd: return reduce<kProd>;
    case kMin: return reduce<kMin>;
    case kMax: return reduce<kMax>;
    case kL1: return reduce<kL1>;
    case kSumSquare: return reduce<kSumSquare>;
    default: return nullptr;
  }
}

template <Isa kTarget>
ReduceKernel VectorArgReduce<kTarget>::run(bool largest) {
  return largest ? arg_reduce<true> : arg_reduce<false>;
}

template struct VectorReduce<kIsa>;
template struct VectorArgReduce<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
