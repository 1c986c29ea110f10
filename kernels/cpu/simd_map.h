#pragma once

// Makes a MapKernel of a function of vectors. Lanes are always 32 bits wide; narrower elements travel as Ints.

#include <type_traits>

#include "kernels/cpu/map.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
inline namespace HWY_NAMESPACE {

/// A row of an input. One repeated element is read from a vector of its own, so that one loop serves both steps.
template <class T>
class MapRow {
 public:
  HWY_INLINE MapRow(const MapInput& input, int64_t row, std::array<T, kLanes>& spare)
      : data_(input.row<T>(row)), mask_(-input.step) {
    if (input.step != 0) return;
    hn::StoreU(hn::Set(Tag(), *data_), Tag(), spare.data());
    data_ = spare.data();
  }

  HWY_INLINE auto load(int64_t first, int64_t count) const {
    const auto lanes = load_first(Tag(), data_ + (first & mask_), count);
    if constexpr (sizeof(T) < 4) {
      return hn::PromoteTo(IntTag(), lanes);
    } else {
      return lanes;
    }
  }

 private:
  using Tag = hn::Rebind<T, IntTag>;

  const T* data_;
  int64_t mask_;
};

template <class Out, class Function, class... Rows>
HWY_INLINE void map_vectors(Out* out, int64_t columns, const Function& function, Rows... rows) {
  const hn::Rebind<Out, IntTag> tag;
  for_each_vector(columns, [&](int64_t i, int64_t count) INFER_INLINE {
    if constexpr (sizeof(Out) < 4) {
      store_first(hn::DemoteTo(tag, function(rows.load(i, count)...)), tag, out + i, count);
    } else {
      store_first(function(rows.load(i, count)...), tag, out + i, count);
    }
  });
}

/// Applies `function` to a block whose output holds Out, and whose inputs hold A and, unless void, B and C.
template <class Out, class A, class B = void, class C = void, class Function>
HWY_INLINE void map_block(const MapBlock& block, const Function& function) {
  for (int64_t row = 0; row < block.rows; ++row) {
    Out* out = block.output_row<Out>(row);
    std::array<A, kLanes> spare_a;
    const MapRow<A> a(block.inputs[0], row, spare_a);
    if constexpr (std::is_void_v<B>) {
      map_vectors(out, block.columns, function, a);
    } else {
      std::array<B, kLanes> spare_b;
      const MapRow<B> b(block.inputs[1], row, spare_b);
      if constexpr (std::is_void_v<C>) {
        map_vectors(out, block.columns, function, a, b);
      } else {
        std::array<C, kLanes> spare_c;
        map_vectors(out, block.columns, function, a, b, MapRow<C>(block.inputs[2], row, spare_c));
      }
    }
  }
}

/// A mask as the numbers 0 and 1.
HWY_INLINE Ints to_bools(hn::Mask<FloatTag> mask) {
  return hn::IfThenElseZero(hn::RebindMask(IntTag(), mask), splat(1));
}

}  // namespace HWY_NAMESPACE
}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
