#include "layers/einsum.h"

#include <algorithm>

namespace infer {
namespace {

constexpr std::string_view kEllipsis = "...";

/// `hidden` is the number of axes that an ellipsis stands for.
Einsum::Term read_term(std::string_view text, int hidden) {
  Einsum::Term term;
  const size_t ellipsis = text.find(kEllipsis);
  for (size_t index = 0; index < text.size(); ++index) {
    const char letter = text[index];
    if (index == ellipsis) {
      for (int label = -hidden; label < 0; ++label) term.push_back(label);
      index += kEllipsis.size() - 1;
    } else {
      require((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'),
              "the term \"{}\" may only hold letters and one ellipsis", text);
      term.push_back(static_cast<unsigned char>(letter));
    }
  }
  return term;
}

void record_sizes(const Einsum::Term& term, Dims shape, std::map<int, int64_t>& sizes) {
  for (size_t axis = 0; axis < term.size(); ++axis) {
    const size_t first = std::ranges::find(term, term[axis]) - term.begin();
    require(may_equal(shape[first], shape[axis]), "a diagonal of the shape {} needs equal sizes", show(shape));
    int64_t& size = sizes.try_emplace(term[axis], 1).first->second;
    require(may_equal(size, shape[axis]) || size == 1 || shape[axis] == 1,
            "axis {} of the shape {} has a label that stands for the size {}", axis, show(shape), size);
    if (size == 1 || (size == kUnknown && shape[axis] != 1)) size = shape[axis];
  }
}

template <class Node>
std::vector<Shape> input_shapes(const Node& node) {
  std::vector<Shape> shapes;
  shapes.reserve(node.input_count());
  for (size_t index = 0; index < node.input_count(); ++index) shapes.push_back(node.shape(index));
  return shapes;
}

/// The step that each label, in the order of `sizes`, takes through a tensor.
Shape label_strides(const Einsum::Term& term, Dims shape, const std::map<int, int64_t>& sizes) {
  const Shape strides = broadcast_strides(shape, rank_of(shape));
  Shape result(sizes.size());
  for (size_t axis = 0; axis < term.size(); ++axis)
    result[std::distance(sizes.begin(), sizes.find(term[axis]))] += strides[axis];
  return result;
}

template <class T>
void contract(Evaluation& node, const Einsum::Terms& terms) {
  std::vector<std::vector<T>> operands;
  std::vector<Shape> strides;
  for (size_t input = 0; input < node.input_count(); ++input) {
    operands.push_back(node.read<T>(input));
    strides.push_back(label_strides(terms.inputs[input], node.shape(input), terms.sizes));
  }
  const Shape result_strides = label_strides(terms.output, node.output_shape(0), terms.sizes);
  std::vector<T> result(node.output(0).size());
  Shape space;
  for (const auto& [label, size] : terms.sizes) space.push_back(size);
  Shape index(space.size());
  for (int64_t left = element_count(space); left > 0; --left, next_index(index, space)) {
    if (left % 4096 == 0) check_deadline();
    T product = 1;
    for (size_t input = 0; input < operands.size(); ++input)
      product *= operands[input][offset_of(index, strides[input])];
    result[offset_of(index, result_strides)] += product;
  }
  node.write(0, result);
}

}  // namespace

Einsum::Terms Einsum::terms(const std::vector<Shape>& shapes) const {
  std::string compact = equation;
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  std::string_view left = std::string_view(compact).substr(0, arrow);
  const size_t operands = std::ranges::count(left, ',') + 1;
  require(operands == shapes.size(), "the equation \"{}\" has {} operands, but the node has {}", equation, operands,
          shapes.size());

  Terms result;
  std::map<int, int> uses;
  int most_hidden = 0;
  for (const Shape& shape : shapes) {
    const std::string_view text = left.substr(0, left.find(','));
    left.remove_prefix(std::min(text.size() + 1, left.size()));
    const int hidden = std::max<int64_t>(rank_of(shape) - std::ssize(read_term(text, 0)), 0);
    const Term& term = result.inputs.emplace_back(read_term(text, hidden));
    require(term.size() == shape.size(), "the term \"{}\" does not suit the shape {}", text, show(shape));
    most_hidden = std::max(most_hidden, hidden);
    record_sizes(term, shape, result.sizes);
    for (const int label : term) ++uses[label];
  }
  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) result.output.push_back(label);
    }
    return result;
  }
  result.output = read_term(std::string_view(compact).substr(arrow + 2), most_hidden);
  for (const int label : result.output) {
    require(uses.erase(label) == 1, "the result of \"{}\" repeats a label, or has one that no operand has", equation);
  }
  return result;
}

void Einsum::infer_shapes(Inference& node) const {
  require(is_float(node.dtype(0)) || is_integer(node.dtype(0)), "expected numbers, found {}", node.dtype(0));
  for (size_t input = 1; input < node.input_count(); ++input) node.require_same_dtype({0, input});
  const Terms parsed = terms(input_shapes(node));
  Shape shape;
  for (const int label : parsed.output) shape.push_back(parsed.sizes.at(label));
  node.set_shape(0, shape);
}

void Einsum::evaluate(Evaluation& node) const {
  (is_float(node.output_dtype(0)) ? contract<double> : contract<uint64_t>)(node, terms(input_shapes(node)));
}

double Einsum::operations(const Inference& node) const {
  double count = node.input_count();
  for (const auto& [label, size] : terms(input_shapes(node)).sizes) count *= size;
  return count;
}

}  // namespace infer
