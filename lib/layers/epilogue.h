#pragma once

#include <vector>

#include "core/activation.h"
#include "graph/evaluation.h"
#include "graph/inference.h"
#include "graph/params.h"

namespace infer {

/// What a layer does to each result r of channel c before storing it:
/// activation(r * scale[c] + shift[c] + residual). Fusion changes this and leaves weights alone; a backend folds it
/// into them while packing.
struct Epilogue {
  std::vector<float> scale;  ///< Empty for ones; else one for all channels, or one for each.
  std::vector<float> shift;  ///< Empty for zeros; else likewise.
  Activation activation;

  float scale_at(int64_t channel) const { return scale.empty() ? 1 : scale[scale.size() == 1 ? 0 : channel]; }
  float shift_at(int64_t channel) const { return shift.empty() ? 0 : shift[shift.size() == 1 ? 0 : channel]; }
  double apply(double result, int64_t channel, double residual = 0) const {
    return activation(result * scale_at(channel) + shift_at(channel) + residual);
  }
  void describe(Params& params) const;
};

void describe(const Activation& activation, Params& params);

/// Sets output 0 to the shape of a layer's result, broadcast with its residual if it has one.
void set_shape_with_residual(Inference& node, const Shape& result, size_t residual_input);

/// Refuses an epilogue that is made for another number of channels.
void check_channels(const Epilogue& epilogue, int64_t channels);

/// Writes output 0: the epilogue of `results`, with the residual if the node has that input. A negative axis stands
/// for one channel.
void write_through_epilogue(Evaluation& node, const Epilogue& epilogue, std::vector<double> results, Dims shape,
                            int channel_axis, size_t residual_input = SIZE_MAX);

}  // namespace infer
