#pragma once

#include <vector_types.h>

#include <cstdint>
#include <functional>

// A grid of CUDA threads as coroutines on one host thread. Each runs until a barrier stops it, and the order is
// reversed from one grid to the next, so a missing barrier gives a wrong result rather than a rare one.
namespace infer::cuda::shim {

/// False if some threads were left waiting at a barrier that others never reached.
bool run_grid(dim3 grid, dim3 block, const std::function<void()>& kernel);

void synchronize_block();
void synchronize_warp();
/// What the lane `distance` away, by exclusive or, has passed.
uint64_t exchange_in_warp(uint64_t bits, int distance);

}  // namespace infer::cuda::shim

inline uint3 threadIdx;
inline uint3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;
