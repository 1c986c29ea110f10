#pragma once

#include <cstdint>

#include "core/operations.h"
#include "core/shape.h"
#include "kernels/cpu/isa.h"

// Kernels along the middle axis of a dense (outer, length, inner) tensor. They spread their work over the team. The
// functions that pick one give null if there is none for that operation and type.
namespace infer::cpu {

/// Writes (outer, inner) results.
using ReduceKernel = void (*)(const void* x, void* y, AxisSplit split);

/// On float32: kSum, kProd, kMin, kMax, kL1 and kSumSquare.
template <Isa>
struct VectorReduce {
  static ReduceKernel run(ReduceOp op);
};
ReduceKernel scalar_reduce(ReduceOp op, DType dtype);

/// The int64 position of the first largest or smallest float32, or of the first NaN. The length must fit an int32.
template <Isa>
struct VectorArgReduce {
  static ReduceKernel run(bool largest);
};
ReduceKernel scalar_arg_reduce(bool largest, DType dtype);

using CumulativeSumKernel = void (*)(const void* x, void* y, AxisSplit split, bool exclusive, bool reverse);
CumulativeSumKernel cumulative_sum(DType dtype);

/// The k largest or smallest of each line in order, equal ones by position; NaN is the largest. `scratch` has `length`
/// elements for each thread, and the length must fit an int32.
void top_k(const float* x, AxisSplit split, int64_t k, bool largest, float* values, int64_t* indices,
           uint64_t* scratch);

}  // namespace infer::cpu
