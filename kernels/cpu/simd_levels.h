#pragma once

// Moves between 8-bit levels of either sign and vectors of floats, with exactly the results of core/quantization.h.

#include "core/quantization.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
inline namespace HWY_NAMESPACE {

inline constexpr int64_t kByteLanes = 4 * kLanes;
using ByteTag = hn::FixedTag<uint8_t, kByteLanes>;
using Bytes = hn::Vec<ByteTag>;
/// One byte for each lane of Floats.
using LevelTag = hn::Rebind<uint8_t, IntTag>;

/// Added to a float of small magnitude, it leaves the nearest integer, ties to even, in the low bits.
inline constexpr float kRoundingOffset = 0x1.8p23F;

/// Flipping this bit of a byte gives its level's distance from the lowest.
HWY_INLINE int32_t sign_bit_of(const Quantization& quantization) { return -quantization.lowest(); }

HWY_INLINE Ints load_bytes(const uint8_t* from, int64_t count) {
  return hn::PromoteTo(IntTag(), load_first(LevelTag(), from, count));
}

/// Stores the low byte of each lane.
HWY_INLINE void store_bytes(Ints values, uint8_t* to, int64_t count) {
  store_first(hn::TruncateTo(LevelTag(), hn::BitCast(hn::RebindToUnsigned<IntTag>(), values)), LevelTag(), to, count);
}

/// Reads float(level - zero point), by making the byte the mantissa of 2^23.
class StepReader {
 public:
  HWY_INLINE explicit StepReader(const Quantization& quantization)
      : pattern_(splat(0x4B000000 | sign_bit_of(quantization))),
        origin_(splat(0x1p23F + static_cast<float>(quantization.zero_point - quantization.lowest()))) {}

  HWY_INLINE Floats operator()(Ints bytes) const { return hn::BitCast(FloatTag(), bytes ^ pattern_) - origin_; }
  HWY_INLINE Floats operator()(const uint8_t* from, int64_t count) const { return (*this)(load_bytes(from, count)); }

 private:
  Ints pattern_;
  Floats origin_;
};

/// Quantization::from_steps, followed by a clamp to the levels from `low` to `high`.
class StepWriter {
 public:
  HWY_INLINE explicit StepWriter(const Quantization& quantization, int32_t low = -128, int32_t high = 255)
      : low_(bound(quantization, low)), high_(bound(quantization, high)), zero_point_(splat(quantization.zero_point)) {}

  /// The level's whole number of steps from the zero point.
  HWY_INLINE Floats rounded(Floats steps) const { return shifted(steps) - splat(kRoundingOffset); }
  HWY_INLINE void operator()(Floats steps, uint8_t* to, int64_t count) const {
    store_bytes(hn::BitCast(IntTag(), shifted(steps)) + zero_point_, to, count);
  }

 private:
  static HWY_INLINE Floats bound(const Quantization& quantization, int32_t level) {
    return splat(
        static_cast<float>(std::clamp(level, quantization.lowest(), quantization.highest()) - quantization.zero_point));
  }
  // With NaN as its first operand Max gives the second, on x86 and NEON alike.
  HWY_INLINE Floats shifted(Floats steps) const {
    return hn::Min(hn::Max(steps, low_), high_) + splat(kRoundingOffset);
  }

  Floats low_;
  Floats high_;
  Ints zero_point_;
};

}  // namespace HWY_NAMESPACE
}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
