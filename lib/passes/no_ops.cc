// Removes the nodes that give back their input. Two Transposes, or two Reshapes, in a row first become one.

#include <algorithm>

#include "layers/cast.h"
#include "layers/identity.h"
#include "layers/movement.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"

namespace infer {
namespace {

void merge_transposes(Match match, const Found<Transpose>& second) {
  const Found<Transpose> first = match.share<Transpose>(second.input(0));
  const Shape* shape = first ? match.shape(first.input(0)) : nullptr;
  if (shape == nullptr) return;
  const std::vector<int> inner = first->permutation(rank_of(*shape));
  Transpose both;
  for (const int axis : second->permutation(rank_of(*shape))) both.perm.push_back(inner[axis]);
  match.replace(std::move(both), {first.input(0)});
}

void merge_reshapes(Match match, const Found<Reshape>& second) {
  const Found<Reshape> first = match.share<Reshape>(second.input(0));
  const Tensor* target = match.constant(second.input(1));
  // A zero would refer to the shape in between.
  if (!first || target == nullptr || std::ranges::count(to_vector<int64_t>(*target), 0) > 0) return;
  match.replace(*second.layer, {first.input(0), second.input(1)});
}

bool keeps_known_shape(const Match& match) {
  const Fact& before = match.graph().fact(match.root().inputs[0]);
  return before.has_known_shape() && before.shape == match.graph().fact(match.root().outputs[0]).shape;
}

bool gives_back_first_input(const Match& match) {
  const Node& node = match.root();
  const Layer& layer = node.layer;
  if (layer.is<Identity>() || layer.is<Concat>()) return node.inputs.size() == 1;
  if (const auto* cast = layer.as<Cast>()) {
    // A cast to float8 saturates infinities.
    return cast->to == match.dtype(node.inputs[0]) && !(is_float(cast->to) && bits(cast->to) == 8);
  }
  if (const auto* transpose = layer.as<Transpose>()) {
    return !transpose->perm.empty() && transpose->perm[0] == 0 && std::ranges::is_sorted(transpose->perm);
  }
  if (layer.is<Reshape>() || layer.is<Flatten>() || layer.is<Expand>() || layer.is<Tile>()) {
    return keeps_known_shape(match);
  }
  if (layer.is<Slice>()) return !node.has_input(4) && keeps_known_shape(match);
  if (layer.is<Pad>()) {
    const Tensor* pads = match.constant(node.input(1));
    return pads != nullptr && std::ranges::count(to_vector<int64_t>(*pads), 0) == pads->size();
  }
  return false;
}

void remove_no_op(Match match) {
  if (const Found<Transpose> transpose = match.root_as<Transpose>()) merge_transposes(match, transpose);
  if (const Found<Reshape> reshape = match.root_as<Reshape>()) merge_reshapes(match, reshape);
  if (gives_back_first_input(match)) {
    match.forward({match.root().inputs[0]});
  } else if (const std::optional<Affine> affine = as_scaling(match, &match.root()); affine && affine->scale == 1) {
    match.forward({affine->x});
  }
}

}  // namespace

void remove_no_ops(Rewriter& rewriter) { rewriter.sweep(remove_no_op); }

}  // namespace infer
