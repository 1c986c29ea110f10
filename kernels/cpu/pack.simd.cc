#include "core/parallel.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/simd_bfloat.h"
#include "kernels/cpu/simd_tile.h"
#include "kernels/cpu/simd_transpose.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

// The part of one panel that a task packs.
struct Piece {
  const std::byte* weights;  // Of the panel's first column.
  const float* scales;
  float* panel;
  int64_t columns;
  int64_t first;  // In the source's order of depth.
  int64_t end;
};

HWY_INLINE Floats scales_of(const Piece& piece, int64_t column) {
  return piece.scales != nullptr ? load(piece.scales + column, piece.columns - column) : splat(1.0F);
}

// Steps through the source's depth, giving each position's place in the packed depth.
class DepthCursor {
 public:
  HWY_INLINE DepthCursor(const WeightLayout& layout, int64_t position)
      : channels_(layout.channels), taps_(layout.taps), channel_(position / taps_), tap_(position % taps_) {}

  HWY_INLINE int64_t next() {
    const int64_t place = tap_ * channels_ + channel_;
    if (++tap_ == taps_) {
      tap_ = 0;
      ++channel_;
    }
    return place;
  }

 private:
  int64_t channels_;
  int64_t taps_;
  int64_t channel_;
  int64_t tap_;
};

void pack_from_columns(const WeightLayout& layout, const Piece& piece) {
  const int64_t width = round_up(piece.columns, kLanes);
  const int64_t pitch = 4 * layout.column_stride;
  for (int64_t column = 0; column < piece.columns; column += kLanes) {
    const Floats scale = scales_of(piece, column);
    DepthCursor cursor(layout, piece.first);
    for (int64_t position = piece.first; position < piece.end; position += kLanes) {
      const int64_t count = piece.end - position;
      const Square square =
          load_transposed(piece.weights + column * pitch + 4 * position, pitch, piece.columns - column, count);
      unroll<kLanes>([&](auto lane) INFER_INLINE {
        if (lane < count) store(square[lane] * scale, piece.panel + cursor.next() * width + column);
      });
    }
  }
}

void pack_from_rows(const WeightLayout& layout, const Piece& piece) {
  const int64_t width = round_up(piece.columns, kLanes);
  DepthCursor cursor(layout, piece.first);
  for (int64_t position = piece.first; position < piece.end; ++position) {
    const std::byte* row = piece.weights + 4 * position * layout.depth_stride;
    float* place = piece.panel + cursor.next() * width;
    for_each_vector(piece.columns, [&](int64_t column, int64_t count) INFER_INLINE {
      store(load_words(row + 4 * column, count) * scales_of(piece, column), place + column);
    });
  }
}

}  // namespace

template <Isa kTarget>
void PackKernel<kTarget>::run(const WeightLayout& layout, const std::byte* weights, const float* scales,
                              std::byte* packed) {
  // Either way a thread reads the source nearly in order.
  const bool by_columns = layout.depth_stride == 1;
  const int64_t depth = layout.depth();
  const int64_t piece_depth = by_columns ? 1024 : 16;
  const int64_t pieces = ceil_div(depth, piece_depth);
  const int64_t panels_per_group = ceil_div(layout.columns, kPanelWidth);
  const int64_t panels = layout.groups * panels_per_group;
  const int64_t grain = grain_for(std::min(depth, piece_depth) * kPanelWidth);
  parallel_for(panels * pieces, grain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t panel = by_columns ? index / pieces : index % panels;
      const int64_t first = (by_columns ? index % pieces : index / panels) * piece_depth;
      const int64_t group = panel / panels_per_group;
      const int64_t column = panel % panels_per_group * kPanelWidth;
      const int64_t channel = group * layout.columns + column;
      const Piece piece{weights + 4 * channel * layout.column_stride,
                        scales != nullptr ? scales + channel : nullptr,
                        reinterpret_cast<float*>(packed) + (group * round_up(layout.columns, kLanes) + column) * depth,
                        std::min(kPanelWidth, layout.columns - column),
                        first,
                        std::min(depth, first + piece_depth)};
      (by_columns ? pack_from_columns : pack_from_rows)(layout, piece);
    }
  });
}

template <Isa kTarget>
void PairKernel<kTarget>::run(const WeightLayout& layout, const float* packed, float* pairs) {
  const int64_t columns = round_up(layout.columns, kLanes);
  for (int64_t group = 0; group < layout.groups; ++group) {
    for (int64_t column = 0; column < columns; column += kPanelWidth) {
      const int64_t width = std::min(kPanelWidth, columns - column);
      for (int64_t word = 0; word < layout.depth() / 2; ++word, packed += 2 * width, pairs += width) {
        for (int64_t at = 0; at < width; at += kLanes) {
          store(bfloat_pairs(load(packed + at), load(packed + width + at)), pairs + at);
        }
      }
    }
  }
}

template struct PackKernel<kIsa>;
template struct PairKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
