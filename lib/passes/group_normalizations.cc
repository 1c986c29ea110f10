// PyTorch exports GroupNorm as the InstanceNormalization of its input reshaped to [N, groups, rest], reshaped back.
// As one layer it can stay in the layout of the convolutions around it.

#include "layers/movement.h"
#include "layers/normalization.h"
#include "passes/passes.h"
#include "passes/size_tracker.h"

namespace infer {
namespace {

void fuse_groups(Match match, const SizeTracker& tracker) {
  const Found<GroupNormalization> norm = match.take<GroupNormalization>(match.root().inputs[0]);
  if (!norm || norm->groups != GroupNormalization::kGroupPerChannel) return;
  const Found<Reshape> split = match.take<Reshape>(norm.input(GroupNormalization::kX));
  const Tensor* target = split ? match.constant(split.input(1)) : nullptr;
  if (target == nullptr || target->size() != 3) return;
  const ValueId x = split.input(0);
  const SizeTracker::Sizes sizes = SizeTracker::shape_of(match, x);
  if (sizes.size() < 3 || !sizes[1].value || !tracker.reshapes_to(match, match.root(), sizes)) return;
  const std::vector<int64_t> grouped = to_vector<int64_t>(*target);
  const bool keeps_batch = grouped[0] == sizes[0].value || (grouped[0] == 0 && !split->allow_zero);
  if (!keeps_batch || grouped[1] <= 0 || *sizes[1].value % grouped[1] != 0) return;
  match.replace(GroupNormalization{grouped[1], norm->epsilon},
                {x, norm.input(GroupNormalization::kScale), norm.input(GroupNormalization::kBias)});
}

}  // namespace

void fuse_group_normalizations(Rewriter& rewriter) {
  SizeTracker tracker;
  rewriter.sweep([&](Match match) {
    if (!tracker.visit(match) && match.root_as<Reshape>()) fuse_groups(match, tracker);
  });
}

}  // namespace infer
