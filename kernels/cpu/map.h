#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/operations.h"
#include "infer/dtype.h"
#include "kernels/cpu/isa.h"

// Kernels that map elements of up to three inputs to one of the output, on the calling thread. Each function here
// picks one, and gives null if there is none for that operation and type.
namespace infer::cpu {

struct MapInput {
  const std::byte* data = nullptr;
  int64_t pitch = 0;  ///< Bytes from one row to the next.
  int64_t step = 0;   ///< 1, or 0 if one element serves a whole row.

  template <class T>
  const T* row(int64_t index) const {
    return reinterpret_cast<const T*>(data + index * pitch);
  }
};

struct MapBlock {
  int64_t rows = 1;
  int64_t columns = 1;
  std::array<MapInput, 3> inputs;
  std::byte* output = nullptr;
  int64_t output_pitch = 0;
  float alpha = 0;
  float beta = 0;

  template <class T>
  T* output_row(int64_t index) const {
    return reinterpret_cast<T*>(output + index * output_pitch);
  }
};

using MapKernel = void (*)(const MapBlock&);

/// On float32.
template <Isa>
struct VectorUnary {
  static MapKernel run(UnaryOp op);
};

/// A float32 to the powers that need no logarithm.
template <Isa>
struct VectorPower {
  static MapKernel run(double exponent);
};

/// On float32.
template <Isa>
struct VectorBinary {
  static MapKernel run(BinaryOp op);
};

/// Inputs: bool, and two of a type of 32 bits.
template <Isa>
struct VectorWhere {
  static MapKernel run();
};

/// Inputs: x, low, high; all float32.
template <Isa>
struct VectorClip {
  static MapKernel run();
};

template <Isa>
struct VectorCast {
  static MapKernel run(DType from, DType to);
};

// For what has no vector kernel: mostly the integers and bools of masks and positions.
MapKernel scalar_unary(UnaryOp op, DType dtype);
MapKernel scalar_binary(BinaryOp op, DType dtype);
MapKernel scalar_where(int element_size);
MapKernel scalar_clip(DType dtype);
MapKernel scalar_cast(DType from, DType to);

}  // namespace infer::cpu
