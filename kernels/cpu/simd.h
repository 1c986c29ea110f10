#pragma once

// Vector helpers for .simd.cc files. Include it after all other headers, and put the file's code between
// HWY_BEFORE_NAMESPACE() and HWY_AFTER_NAMESPACE(): only that code is compiled for the wider instruction set, so no
// inline function that other files share can bring its instructions to a processor that lacks them.

#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "kernels/cpu/isa.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
inline namespace HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr Isa kIsa = Isa::INFER_ISA;
inline constexpr int64_t kLanes = lanes_of(kIsa);

using FloatTag = hn::FixedTag<float, kLanes>;
using IntTag = hn::FixedTag<int32_t, kLanes>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

HWY_INLINE Floats splat(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Ints splat(int32_t value) { return hn::Set(IntTag(), value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE Ints load(const int32_t* from) { return hn::LoadU(IntTag(), from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, FloatTag(), to); }
HWY_INLINE void store(Ints values, int32_t* to) { hn::StoreU(values, IntTag(), to); }
HWY_INLINE Floats to_floats(Ints values) { return hn::ConvertTo(FloatTag(), values); }
HWY_INLINE float sum_of_lanes(Floats values) { return hn::GetLane(hn::SumOfLanes(FloatTag(), values)); }
HWY_INLINE float max_of_lanes(Floats values) { return hn::GetLane(hn::MaxOfLanes(FloatTag(), values)); }

/// The first `count` lanes, the others zero. Touches no memory past them.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_first(Tag tag, const hn::TFromD<Tag>* from, int64_t count) {
  if (count >= static_cast<int64_t>(hn::MaxLanes(tag))) return hn::LoadU(tag, from);
  if constexpr (kIsa == Isa::kAvx512 || (kIsa == Isa::kAvx2 && sizeof(*from) >= 4)) {
    return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
  } else {
    std::array<hn::TFromD<Tag>, hn::MaxLanes(Tag())> lanes{};
    for (int64_t lane = 0; lane < count; ++lane) lanes[lane] = from[lane];
    return hn::LoadU(tag, lanes.data());
  }
}

template <class Tag>
HWY_INLINE void store_first(hn::Vec<Tag> values, Tag tag, hn::TFromD<Tag>* to, int64_t count) {
  if (count >= static_cast<int64_t>(hn::MaxLanes(tag))) return hn::StoreU(values, tag, to);
  if constexpr (kIsa == Isa::kAvx512) {
    hn::BlendedStore(values, hn::FirstN(tag, count), tag, to);
  } else {
    std::array<hn::TFromD<Tag>, hn::MaxLanes(Tag())> lanes;
    hn::StoreU(values, tag, lanes.data());
    for (int64_t lane = 0; lane < count; ++lane) to[lane] = lanes[lane];
  }
}

HWY_INLINE Floats load(const float* from, int64_t count) { return load_first(FloatTag(), from, count); }
HWY_INLINE void store(Floats values, float* to, int64_t count) { store_first(values, FloatTag(), to, count); }

/// Asks for a line that will be written. On x86 the builtin would only share it, and the store would then have to take
/// it from the core that last read it.
HWY_INLINE void prefetch_for_store(const void* line) {
#if HWY_ARCH_X86
  asm("prefetchw %0" : : "m"(*static_cast<const char*>(line)));
#else
  __builtin_prefetch(line, 1);
#endif
}

/// Calls `body(first, count)` for each vector of `size` elements. In all calls but the last, count is the constant
/// kLanes, which removes the test from load() and store().
template <class Body>
HWY_INLINE void for_each_vector(int64_t size, const Body& body) {
  int64_t first = 0;
  for (; first + kLanes <= size; first += kLanes) body(first, kLanes);
  if (first < size) body(first, size - first);
}

/// Marks a lambda that must be inlined, as one that takes or captures vectors in a hot loop must.
#define INFER_INLINE __attribute__((always_inline))

/// Calls `body(i)` with each i below kCount as a compile-time constant, so that arrays of vectors stay in registers.
template <int kCount, class Body>
HWY_INLINE void unroll(const Body& body) {
  if constexpr (kCount > 0) {
    unroll<kCount - 1>(body);
    body(std::integral_constant<int, kCount - 1>());
  }
}

}  // namespace HWY_NAMESPACE
}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
