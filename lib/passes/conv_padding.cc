// A Pad with zeros around the spatial axes becomes the padding of the Conv that reads it. Pools are left alone: they
// skip their own padding, where these zeros count.

#include <algorithm>
#include <functional>

#include "layers/conv.h"
#include "layers/movement.h"
#include "passes/passes.h"

namespace infer {
namespace {

/// Keeps the sum with a window's own pads within that window's limits.
constexpr int64_t kWidestPad = 1 << 16;

bool absorb_pad(Match match) {
  const Found<Conv> conv = match.root_as<Conv>();
  const Found<Pad> pad = conv ? match.take<Pad>(conv.input(Conv::kX)) : Found<Pad>();
  if (!pad || match.shape(pad.input(0)) == nullptr) return false;
  if (pad->mode != PadMode::kConstant || (pad.node->has_input(2) && match.scalar(pad.input(2)) != 0)) {
    return match.decline("it does not pad with zeros");
  }
  const std::optional<std::vector<int64_t>> pads = Pad::pads(Inference(match.graph().input_facts(*pad.node), {}));
  if (!pads) return match.decline("the pads are not constant");

  Conv fused = *conv.layer;
  Window& window = fused.window;
  if (window.auto_pad == AutoPad::kSameUpper || window.auto_pad == AutoPad::kSameLower) {
    return match.decline("the convolution's own padding depends on its input");
  }
  std::vector<int64_t> spatial;
  for (size_t index = 0; index < pads->size(); ++index) {
    const int64_t width = (*pads)[index];
    const bool is_spatial = index % (pads->size() / 2) >= 2;
    if (width < 0 || width > (is_spatial ? kWidestPad : 0)) return match.decline("it does more than pad the picture");
    if (is_spatial) spatial.push_back(width);
  }
  if (window.auto_pad == AutoPad::kValid || window.pads.empty()) window.pads.assign(spatial.size(), 0);
  if (window.pads.size() != spatial.size()) return false;
  std::ranges::transform(window.pads, spatial, window.pads.begin(), std::plus());
  window.auto_pad = AutoPad::kExplicit;
  std::vector<ValueId> inputs = conv.node->inputs;
  inputs[Conv::kX] = pad.input(0);
  return match.replace(std::move(fused), std::move(inputs));
}

}  // namespace

void fuse_conv_padding(Rewriter& rewriter) { rewriter.sweep(absorb_pad); }

}  // namespace infer
