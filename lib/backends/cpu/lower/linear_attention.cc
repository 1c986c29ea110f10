#include "kernels/cpu/linear_attention.h"

#include <algorithm>
#include <array>

#include "backends/cpu/rules.h"
#include "core/parallel.h"
#include "layers/linear_attention.h"

namespace infer::cpu {
namespace {

/// One sequence of a dense [B, T, C], from a channel on.
TokenRows rows_of(const Memory& memory, const View& view, int64_t batch, int64_t channel) {
  if (view.buffer < 0) return {};
  return {memory.at<float>(view) + batch * view.shape[1] * view.shape[2] + channel, view.shape[2]};
}

bool plan_linear_attention(Planner& planner, const LinearAttention& layer) {
  using enum LinearAttention::Input;
  if (element_count(planner.shape(kQuery)) == 0 || element_count(planner.shape(kValue)) == 0) return false;
  const Order order = row_major(3);
  const View q = planner.input(kQuery, order);
  const View k = planner.input(kKey, order);
  const View v = planner.input(kValue, order);
  const View decay = planner.input(kDecay, order);
  const View rate = planner.input(kRate, order);
  const View past = planner.input(kPastState, row_major(4));
  const View y = planner.output(LinearAttention::kY, order);
  const bool gives_state = planner.facts().output_count() > LinearAttention::kPresentState;
  const View present = gives_state ? planner.output(LinearAttention::kPresentState, row_major(4)) : View();

  const int64_t heads = layer.value_heads;
  const int64_t depth = q.shape[2] / layer.query_heads;
  const LinearAttentionHead shared = {.tokens = q.shape[1],
                                      .depth = depth,
                                      .width = v.shape[2] / heads,
                                      .readers = std::max<int64_t>(layer.query_heads / heads, 1),
                                      .scale = static_cast<float>(layer.scale_for(depth)),
                                      .decay_per_row = decay.buffer >= 0 && decay.shape[2] != heads,
                                      .y_pitch = y.shape[2]};
  const View scratch = planner.scratch(DType::kFloat32, {planner.target().threads, shared.scratch_size()});
  const auto kernel = select<LinearAttentionKernel>(planner.target().isa);
  planner.step("linear_attention", [=](const Memory& memory) {
    const int64_t state_size = depth * shared.width;
    parallel_for(q.shape[0] * heads, grain_for(shared.tokens * state_size), [&](int64_t begin, int64_t end) {
      LinearAttentionHead own = shared;
      for (int64_t item = begin; item < end; ++item) {
        const int64_t batch = item / heads;
        const int64_t head = item % heads;
        own.q = rows_of(memory, q, batch, head * layer.query_heads / heads * depth);
        own.k = rows_of(memory, k, batch, head * layer.key_heads / heads * depth);
        own.v = rows_of(memory, v, batch, head * own.width);
        own.decay = rows_of(memory, decay, batch, own.decay_per_row ? head * depth : head);
        if (rate.buffer >= 0) own.rate = rows_of(memory, rate, batch, head % rate.shape[2]);
        if (past.buffer >= 0) own.past = memory.at<float>(past) + item * state_size;
        if (gives_state) own.present = memory.at<float>(present) + item * state_size;
        own.y = memory.at<float>(y) + batch * own.tokens * own.y_pitch + head * own.readers * own.width;
        kernel(own, memory.at<float>(scratch) + thread_index() * scratch.shape[1]);
      }
    });
  });
  return true;
}

Kernel lower_linear_attention(const Lowering& lowering) {
  if (lowering.dtype(0) != DType::kFloat32 || lowering.node.outputs.size() > LinearAttention::kStates) return {};
  if (lowering.node.has_input(LinearAttention::kPastState) &&
      lowering.dtype(LinearAttention::kPastState) != DType::kFloat32)
    return {};
  return
      [layer = lowering.layer<LinearAttention>()](Planner& planner) { return plan_linear_attention(planner, layer); };
}

constexpr auto kRules = std::to_array<KernelRule>({{LinearAttention::kType, lower_linear_attention}});

}  // namespace

KernelRules linear_attention_kernels() { return kRules; }

}  // namespace infer::cpu
