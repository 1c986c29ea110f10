#pragma once

#include "core/activation.h"
#include "graph/layer.h"

// Layers on weights of a few bits that have a scale and a zero point for each block: (weight - zero) * scale. Weights
// and zero points held in uint8 are packed, lowest bits first, and each row starts on a new byte.
namespace infer {

/// activation(A W' + bias + residual) for A [..., K] and weights W [N, K] in blocks along K.
struct MatMulNBits {
  static constexpr std::string_view kType = "MatMulNBits";
  static constexpr Traits kTraits = {.required_inputs = 3};
  /// All after the scales are optional.
  enum Input : uint8_t {
    kA,
    kWeights,     ///< [N, blocks, bytes]
    kScales,      ///< [N, blocks]
    kZeroPoints,  ///< Likewise: packed, or floats. By default the middle of the range.
    kGroups,      ///< [K]: the block whose scale and zero point each weight has, if not its own.
    kBias,        ///< [N]
    kResidual,    ///< It and the result broadcast both ways.
  };

  int64_t depth = 0;    ///< K
  int64_t columns = 0;  ///< N
  int bits = 4;
  int64_t block_size = 32;
  Activation activation;

  int64_t blocks() const { return ceil_div(depth, block_size); }
  /// The zero points of one column's blocks. `zero_points` may be null.
  void read_zero_points(const Tensor* zero_points, int64_t column, std::span<float> out) const;
  /// The block of each of the K weights in a column. `groups` may be null.
  std::vector<int64_t> read_groups(const Tensor* groups) const;

  void infer_types(Inference& node) const;
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  double operations(const Inference& node) const;
  void describe(Params& params) const;
};

/// Gather from a table in blocks along one axis. An index outside the table gives zeros.
struct GatherBlockQuantized {
  static constexpr std::string_view kType = "GatherBlockQuantized";
  static constexpr Traits kTraits = {.required_inputs = 3};
  /// Zero points are optional: by default the middle of the range for uint8, and else zero.
  enum Input : uint8_t { kData, kIndices, kScales, kZeroPoints };

  int64_t gather_axis = 0;
  int64_t quantize_axis = 1;
  int64_t block_size = 128;  ///< 0 makes the whole axis one block.
  int bits = 4;              ///< Of the weights in a table of uint8, which are packed along its last axis.

  /// The table's shape in weights.
  Shape table_shape(DType dtype, Dims stored) const;

  static void infer_types(Inference& node);
  void infer_shapes(Inference& node) const;
  void evaluate(Evaluation& node) const;
  void describe(Params& params) const;
};

/// The unsigned number at `index` among packed ones of 2, 4 or 8 bits.
inline int unpack_bits(const std::byte* packed, int64_t index, int bits) {
  return std::to_integer<int>(packed[index * bits / 8]) >> (index * bits % 8) & ((1 << bits) - 1);
}

}  // namespace infer
