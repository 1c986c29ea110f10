#include "kernels/cpu/strided_copy.h"

#include <algorithm>

#include "core/parallel.h"
#include "kernels/cpu/simd_transpose.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

using Axis = StridedCopy::Axis;
using BlockCopy = void (*)(const std::byte* from, std::byte* to, Axis rows, Axis columns);

void copy_rows(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  const hn::Repartition<uint8_t, FloatTag> tag;
  constexpr int64_t kVector = 4 * kLanes;
  const int64_t bytes = columns.size * columns.to;
  for (int64_t row = 0; row < rows.size; ++row) {
    const auto* source = reinterpret_cast<const uint8_t*>(from + row * rows.from);
    auto* target = reinterpret_cast<uint8_t*>(to + row * rows.to);
    if (bytes < kVector || bytes > 16 * kVector) {
      std::memcpy(target, source, bytes);
      continue;
    }
    for (int64_t at = 0; at < bytes - kVector; at += kVector) hn::StoreU(hn::LoadU(tag, source + at), tag, target + at);
    hn::StoreU(hn::LoadU(tag, source + bytes - kVector), tag, target + bytes - kVector);
  }
}

void transpose_words(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  for (int64_t column = 0; column < columns.size; column += kLanes) {
    for (int64_t row = 0; row < rows.size; row += kLanes) {
      const Square square =
          load_transposed(from + column * columns.from + row * 4, columns.from, columns.size - column, rows.size - row);
      for (int64_t lane = 0; lane < std::min(kLanes, rows.size - row); ++lane) {
        store(square[lane], reinterpret_cast<float*>(to + (row + lane) * rows.to) + column, columns.size - column);
      }
    }
  }
}

// Three planes of a picture become its pixels.
template <class T>
void interleave_planes(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  const hn::Repartition<T, FloatTag> tag;
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(tag));
  const auto plane = [&](int index, int64_t at) INFER_INLINE {
    return hn::LoadU(tag, reinterpret_cast<const T*>(from + index * columns.from) + at);
  };
  // The last vector overlaps the one before it.
  for (int64_t row = 0; row < rows.size; row += kWidth) {
    const int64_t at = std::min(row, rows.size - kWidth);
    hn::StoreInterleaved3(plane(0, at), plane(1, at), plane(2, at), tag, reinterpret_cast<T*>(to) + 3 * at);
  }
}

template <int kSize>
void copy_elements(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  // The longer loop goes inside; a block is small enough for either order to stay in cache.
  if (rows.size > columns.size) std::swap(rows, columns);
  for (int64_t row = 0; row < rows.size; ++row) {
    const std::byte* source = from + row * rows.from;
    std::byte* target = to + row * rows.to;
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns.size; ++column) {
      std::memcpy(target + column * columns.to, source + column * columns.from, kSize);
    }
  }
}

BlockCopy choose_block_copy(const StridedCopy& copy, int64_t rows) {
  const int size = copy.element_size;
  const bool contiguous_target = copy.columns.to == size;
  if (contiguous_target && copy.columns.from == size && copy.columns.size > 4) return copy_rows;
  if (contiguous_target && size == 4 && copy.rows.from == 4 && std::min(copy.rows.size, copy.columns.size) > 4) {
    return transpose_words;
  }
  if (contiguous_target && copy.columns.size == 3 && copy.rows.from == size && copy.rows.to == 3 * copy.columns.to &&
      rows * size >= 4 * kLanes) {
    if (size == 1) return interleave_planes<uint8_t>;
    if (size == 4) return interleave_planes<uint32_t>;
  }
  switch (size) {
    case 1: return copy_elements<1>;
    case 2: return copy_elements<2>;
    case 4: return copy_elements<4>;
    case 8: return copy_elements<8>;
    default: return copy_elements<16>;
  }
}

}  // namespace

template <Isa kTarget>
void StridedCopyKernel<kTarget>::run(const StridedCopy& copy, const std::byte* from, std::byte* to) {
  constexpr int64_t kBlockElements = 4096;
  const bool transposes = copy.columns.from != copy.element_size && copy.rows.size > 1;
  const int64_t width = std::min(copy.columns.size, transposes ? kBlockElements / kLanes : kBlockElements);
  const int64_t height = std::min(copy.rows.size, round_up(kBlockElements / width, transposes ? kLanes : 1));
  const int64_t across = ceil_div(copy.columns.size, width);
  const int64_t down = ceil_div(copy.rows.size, height);
  const BlockCopy copy_block = choose_block_copy(copy, height);
  const BlockCopy copy_last_block = choose_block_copy(copy, copy.rows.size - (down - 1) * height);
  int64_t blocks = across * down;
  for (const Axis& axis : copy.planes) blocks *= axis.size;

  parallel_for(blocks, grain_for(width * height), [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t column = block % across * width;
      const int64_t row = block / across % down * height;
      const std::byte* source = from + row * copy.rows.from + column * copy.columns.from;
      std::byte* target = to + row * copy.rows.to + column * copy.columns.to;
      int64_t plane = block / (across * down);
      for (auto axis = copy.planes.rbegin(); axis != copy.planes.rend(); plane /= axis->size, ++axis) {
        source += plane % axis->size * axis->from;
        target += plane % axis->size * axis->to;
      }
      (row + height < copy.rows.size ? copy_block : copy_last_block)(
          source, target, {std::min(height, copy.rows.size - row), copy.rows.from, copy.rows.to},
          {std::min(width, copy.columns.size - column), copy.columns.from, copy.columns.to});
    }
  });
}

template struct StridedCopyKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
