#pragma once

#include <optional>

#include "backends/cpu/planner.h"
#include "kernels/cpu/image.h"
#include "kernels/cpu/product.h"
#include "layers/window.h"

// What float and integer convolutions and products share.
namespace infer::cpu {

/// Input 0 under the window of the weights in input 1, but for its pitch. Nothing if it has more than three spatial
/// axes or no elements.
std::optional<Images> images_of(const Planner& planner, const Window& window);

Shape result_shape(const Images& images, int64_t channels, int rank);

/// One filter for each channel, over at most two axes.
bool is_depthwise(Dims weights_shape, int64_t group);

/// [M, 1, ...] as DepthwiseKernel reads it: `weight(channel, stored value)` gives each entry.
Tensor depthwise_weights(const Tensor& weights, const std::function<float(int64_t, float)>& weight);

/// Whether the taps of one row of the window are a single run in dense images.
inline bool joins_taps(const Window& window, int64_t group) {
  return group == 1 && (window.dilations.empty() || window.dilations.back() == 1);
}

bool is_padded(const Images& images);

/// The product that reads images in the form `operand`: staged ones, or else the input where it lies.
Product convolution_product(const Images& images, int64_t output_channels, int64_t group, bool joined, Operand operand,
                            bool staged);

/// Room for StageKernel's result, which a run that is padded to whole words may read past.
View staging_room(Planner& planner, const Images& images, Operand operand);

/// Input `index` with the shape of output 0 and a row_pitch in `order`. No view if the node lacks it.
View residual_rows(Planner& planner, size_t index, const Order& order);

}  // namespace infer::cpu
