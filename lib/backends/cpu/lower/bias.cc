#include "backends/cpu/lower/bias.h"

namespace infer::cpu {

std::vector<float> channel_scales(const Epilogue& epilogue, float factor, int64_t channels) {
  if (epilogue.scale.empty() && factor == 1) return {};
  std::vector<float> scales(channels);
  for (int64_t channel = 0; channel < channels; ++channel) scales[channel] = factor * epilogue.scale_at(channel);
  return scales;
}

View folded_bias(Planner& planner, const Epilogue& epilogue, size_t index, float factor, int64_t channels) {
  const bool given = planner.facts().has_input(index);
  if (!given && epilogue.shift.empty()) return {};
  const int64_t step = given && element_count(planner.shape(index)) == channels ? 1 : 0;
  const auto as_given = [&] { return planner.input(index, row_major(planner.facts().rank(index))); };
  if (step == 1 && factor == 1 && epilogue.scale.empty() && epilogue.shift.empty()) return as_given();

  const auto fold = [=, &epilogue](const float* bias, float* folded) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      folded[channel] = factor * bias[channel * step] * epilogue.scale_at(channel) + epilogue.shift_at(channel);
    }
  };
  if (given && planner.facts().contents(index) == nullptr) {
    const View bias = as_given();
    View folded = planner.scratch(DType::kFloat32, {channels});
    planner.step("bias", [=](const Memory& memory) { fold(memory.at<float>(bias), memory.at<float>(folded)); });
    return folded;
  }
  const std::vector<float> bias = given ? to_vector<float>(*planner.facts().contents(index)) : std::vector<float>(1);
  Tensor folded(DType::kFloat32, {channels});
  fold(bias.data(), folded.values<float>().data());
  return planner.constant(folded);
}

}  // namespace infer::cpu
