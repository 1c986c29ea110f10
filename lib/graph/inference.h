#pragma once

#include <span>
#include <vector>

#include "graph/fact.h"

namespace infer {

struct Graph;

/// A node as a layer's type and shape rules see it.
class Inference {
 public:
  /// An omitted input is null.
  Inference(std::span<const Fact* const> inputs, std::span<Fact> outputs, const std::vector<Graph>* bodies = nullptr)
      : inputs_(inputs), outputs_(outputs), bodies_(bodies) {}

  size_t input_count() const { return inputs_.size(); }
  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }
  /// Refuses a node that lacks this input.
  const Fact& input(size_t index) const;
  DType dtype(size_t index) const { return input(index).type.dtype; }
  /// Refuses an input that is no tensor.
  const Shape& shape(size_t index) const;
  int rank(size_t index) const { return rank_of(shape(index)); }
  /// Null if not known yet. Always known for Traits::shape_inputs by the time a run is planned.
  const Tensor* contents(size_t index) const;
  /// The contents as integers, if known.
  std::optional<std::vector<int64_t>> integers(size_t index) const;

  /// Refuses a node unless those of the inputs that it has are tensors of one type.
  void require_same_dtype(std::initializer_list<size_t> indices) const;

  /// Outputs that the node does not have may be set; that does nothing.
  size_t output_count() const { return outputs_.size(); }
  const Fact& output(size_t index) const { return outputs_[index]; }
  void set_type(size_t index, ValueType type);
  void set_dtype(size_t index, DType dtype) { set_type(index, {dtype}); }
  void set_shape(size_t index, Shape shape);
  /// For a layer whose result follows from its inputs' shapes alone.
  void set_contents(size_t index, const Tensor& contents);

  /// The graphs nested in the node, their own facts already inferred.
  const std::vector<Graph>& bodies() const;

 private:
  std::span<const Fact* const> inputs_;
  std::span<Fact> outputs_;
  const std::vector<Graph>* bodies_;
};

}  // namespace infer
