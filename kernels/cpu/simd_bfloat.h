#pragma once

// Rounds floats to bfloat16, ties to even. Highway's own demotion truncates.

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
inline namespace HWY_NAMESPACE {

using WordTag = hn::RebindToUnsigned<IntTag>;

/// In the low half of each lane.
HWY_INLINE hn::Vec<WordTag> bfloat_bits(Floats values) {
  const WordTag tag;
  const auto bits = hn::BitCast(tag, values);
  const auto rounded = hn::ShiftRight<16>(bits + hn::Set(tag, 0x7FFF) + (hn::ShiftRight<16>(bits) & hn::Set(tag, 1)));
  return hn::IfThenElse(hn::RebindMask(tag, hn::IsNaN(values)), hn::Set(tag, 0x7FC0), rounded);
}

HWY_INLINE void store_bfloats(Floats values, uint16_t* to, int64_t count) {
  const hn::Rebind<uint16_t, IntTag> tag;
  store_first(hn::TruncateTo(tag, bfloat_bits(values)), tag, to, count);
}

HWY_INLINE Floats bfloat_pairs(Floats low, Floats high) {
  return hn::BitCast(FloatTag(), bfloat_bits(low) | hn::ShiftLeft<16>(bfloat_bits(high)));
}

}  // namespace HWY_NAMESPACE
}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
