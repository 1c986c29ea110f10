#pragma once

#include "backends/cpu/plan.h"
#include "runtime/arena.h"

namespace infer::cpu {

/// Joins a plan's steps into BandChains where that pays, and changes the buffers' sizes and lifetimes to suit.
/// `lifetimes` and `readers` are by buffer; lifetimes are counted in nodes.
void chain_steps(std::span<Plan::Task> tasks, std::span<Lifetime> lifetimes, std::span<const int> readers, int threads);

}  // namespace infer::cpu
