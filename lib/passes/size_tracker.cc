#include "passes/size_tracker.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "layers/cast.h"
#include "layers/identity.h"
#include "layers/indexing.h"
#include "layers/interpreter.h"
#include "layers/movement.h"
#include "layers/shape_of.h"

namespace infer {
namespace {

bool is_short_list(const Fact& fact) {
  return (fact.type.dtype == DType::kInt64 || fact.type.dtype == DType::kInt32) && fact.has_known_shape() &&
         fact.shape->size() <= 1 && element_count(*fact.shape) <= kMaxRank;
}

void refine_shape(Match& match, Shape shape) {
  Fact fact = match.graph().fact(match.root().outputs[0]);
  fact.shape = std::move(shape);
  match.refine(0, std::move(fact));
}

}  // namespace

bool SizeTracker::Size::is_surely(const Size& other) const {
  return value ? value == other.value : tensor != kNoValue && tensor == other.tensor && axis == other.axis;
}

SizeTracker::Sizes SizeTracker::shape_of(const Match& match, ValueId tensor) {
  if (match.shape(tensor) == nullptr) return {};
  Sizes sizes;
  for (const int64_t size : *match.shape(tensor)) {
    sizes.push_back(size == kUnknown ? Size{std::nullopt, tensor, std::ssize(sizes)} : Size{size});
  }
  return sizes;
}

bool SizeTracker::reshapes_to(const Match& match, const Node& reshape, const Sizes& sizes) const {
  const Sizes found = shape_of(match, reshape.outputs[0]);
  const std::optional<Sizes> target = sizes_of(match, reshape.inputs[1]);
  if (!target || found.size() != sizes.size() || target->size() != sizes.size()) return false;
  int unproven = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis].value == 0) return false;
    unproven += !found[axis].is_surely(sizes[axis]) && !(*target)[axis].is_surely(sizes[axis]);
  }
  // One size follows from the others.
  return unproven <= 1;
}

std::optional<SizeTracker::Sizes> SizeTracker::sizes_of(const Match& match, ValueId id) const {
  if (const auto found = lists_.find(id); found != lists_.end()) return found->second;
  if (id == kNoValue || !is_short_list(match.graph().fact(id))) return std::nullopt;
  Sizes sizes(element_count(*match.shape(id)));
  if (const Tensor* constant = match.constant(id)) {
    std::ranges::transform(to_vector<int64_t>(*constant), sizes.begin(), [](int64_t value) { return Size{value}; });
  }
  return sizes;
}

// The root only moves the elements of its first inputs. Evaluating it on their numbers shows where each goes.
std::optional<SizeTracker::Sizes> SizeTracker::rearrange(const Match& match, size_t list_count) const {
  const Node& node = match.root();
  Sizes all;
  std::vector<Tensor> values(node.inputs.size());
  for (size_t index = 0; index < values.size(); ++index) {
    if (!node.has_input(index)) continue;
    if (index >= list_count) {
      if (match.constant(node.inputs[index]) == nullptr) return std::nullopt;
      values[index] = *match.constant(node.inputs[index]);
      continue;
    }
    const std::optional<Sizes> sizes = sizes_of(match, node.inputs[index]);
    if (!sizes) return std::nullopt;
    std::vector<int64_t> numbers(sizes->size());
    std::iota(numbers.begin(), numbers.end(), std::ssize(all));
    all.insert(all.end(), sizes->begin(), sizes->end());
    values[index] = Tensor::of(*match.shape(node.inputs[index]), numbers);
  }
  Sizes picked;
  for (const int64_t number : to_vector<int64_t>(evaluate_tensors(node, values)[0])) picked.push_back(all[number]);
  return picked;
}

std::optional<SizeTracker::Sizes> SizeTracker::compute(const Match& match) const {
  const Node& node = match.root();
  const Layer& layer = node.layer;
  if (const auto* part = layer.as<ShapeOf>()) {
    const Shape* shape = match.shape(node.inputs[0]);
    if (shape == nullptr) return std::nullopt;
    const Dims selected = part->select(*shape);
    const Sizes sizes = shape_of(match, node.inputs[0]);
    const auto first = sizes.begin() + (selected.empty() ? 0 : selected.data() - shape->data());
    return Sizes(first, first + std::ssize(selected));
  }
  if (layer.is<Unsqueeze>() || layer.is<Squeeze>() || layer.is<Reshape>() || layer.is<Identity>()) {
    return sizes_of(match, node.inputs[0]);
  }
  if (layer.is<Cast>()) {
    std::optional<Sizes> sizes = sizes_of(match, node.inputs[0]);
    const auto fits = [](const Size& size) { return !size.value || std::in_range<int32_t>(*size.value); };
    return sizes && std::ranges::all_of(*sizes, fits) ? sizes : std::nullopt;
  }
  if (layer.is<Gather>() || layer.is<Slice>()) return rearrange(match, 1);
  return layer.is<Concat>() ? rearrange(match, node.inputs.size()) : std::nullopt;
}

// A constant target can still say "as the input" with 0, or "what is left" with -1; its arithmetic then goes.
void SizeTracker::settle_reshape(Match& match, const Sizes& target) {
  const ValueId data = match.root().inputs[0];
  const bool allow_zero = match.root_as<Reshape>()->allow_zero;
  Shape known(target.size(), kUnknown);
  std::vector<int64_t> constant(target.size());
  int positive = 0;
  int expressible = 0;
  for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
    const Size& size = target[axis];
    if (size.value > 0) known[axis] = *size.value;
    constant[axis] = size.value.value_or(0);
    positive += size.value > 0;
    expressible += size.value ? *size.value != 0 || !allow_zero : size.tensor == data && size.axis == axis;
  }
  if (expressible != std::ssize(target)) {
    if (positive + 1 != std::ssize(target) || std::ranges::count(target, 0, &Size::value) > 0) {
      return refine_shape(match, std::move(known));
    }
    constant = known;
  }
  match.replace(Reshape{}, {data, match.add_integers(constant)});
  refine_shape(match, std::move(known));
}

bool SizeTracker::visit(Match& match) {
  const Node& node = match.root();
  const ValueId output = node.outputs[0];
  if (is_short_list(match.graph().fact(output))) {
    std::optional<Sizes> sizes = compute(match);
    if (!sizes) return false;
    std::vector<int64_t> values;
    for (const Size& size : *sizes) {
      if (size.value) values.push_back(*size.value);
    }
    if (values.size() == sizes->size()) {
      match.fold({from_vector(match.dtype(output), *match.shape(output), values)});
      return true;
    }
    lists_.emplace(output, std::move(*sizes));
    return false;
  }
  const auto target = lists_.find(node.input(1));
  if (target == lists_.end()) return false;
  if (node.layer.is<Reshape>()) {
    settle_reshape(match, target->second);
  } else if (node.layer.is<Expand>() && match.shape(node.inputs[0]) != nullptr) {
    Shape known;
    for (const Size& size : target->second) known.push_back(size.value >= 0 ? *size.value : kUnknown);
    refine_shape(match, broadcast_shapes(*match.shape(node.inputs[0]), known));
  }
  return false;
}

}  // namespace infer
