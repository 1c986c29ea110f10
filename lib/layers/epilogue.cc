#include "layers/epilogue.h"

namespace infer {

void Epilogue::describe(Params& params) const {
  if (!scale.empty()) params.add("scales", scale.size());
  if (!shift.empty()) params.add("shifts", shift.size());
  infer::describe(activation, params);
}

void describe(const Activation& activation, Params& params) {
  if (activation.is_none()) return;
  params.add("activation", activation.name());
  if (activation.alpha != 0 || activation.beta != 0) {
    params.add("activation_params", std::vector<float>{activation.alpha, activation.beta});
  }
}

}  // namespace infer
