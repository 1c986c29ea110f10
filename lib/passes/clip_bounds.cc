// A Clip of floats between constant bounds is an activation, which other layers can absorb.

#include <cmath>
#include <limits>

#include "layers/activate.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"

namespace infer {
namespace {

void clip_to_activation(Match match) {
  const Found<Clip> clip = match.root_as<Clip>();
  if (!clip || !fits_float32(match.dtype(clip.input(0)))) return;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::optional<double> low = clip.node->has_input(1) ? match.scalar(clip.input(1)) : -kInfinity;
  const std::optional<double> high = clip.node->has_input(2) ? match.scalar(clip.input(2)) : kInfinity;
  if (!low || !high || std::isnan(*low) || std::isnan(*high)) return;
  const Activation activation =
      *low == 0 && *high == kInfinity
          ? Activation{Activation::Kind::kRelu}
          : Activation{Activation::Kind::kClip, static_cast<float>(*low), static_cast<float>(*high)};
  match.replace(Activate{activation}, {clip.input(0)});
}

}  // namespace

void fix_clip_bounds(Rewriter& rewriter) { rewriter.sweep(clip_to_activation); }

}  // namespace infer
