#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "backends/vulkan/plan.h"
#include "backends/vulkan/weights.h"
#include "runtime/arena.h"
#include "runtime/specializer.h"
#include "runtime/view.h"

namespace infer::vulkan {

/// One run of a shader of kernels/vulkan.
struct Launch {
  std::string_view shader;
  /// By binding, the result first. A shader sees each one's whole buffer and its type; its parameters say the rest.
  std::vector<View> operands;
  std::vector<int32_t> options;
  int64_t workgroups = 0;
  int64_t turns = 1;  ///< Of the loops of one thread, in all.
};

/// Makes the plan for one set of input shapes. The rules see one node at a time through it.
class Planner {
 public:
  static Plan plan(Device& device, const Graph& graph, Weights& weights, Specialization specialization);

  const Adapter& adapter() const { return device_.adapter(); }
  const Node& node() const { return graph_.nodes[node_]; }
  const Inference& facts() const { return *facts_; }
  const Shape& shape(size_t input) const { return facts().shape(input); }
  const Shape& output_shape(size_t output = 0) const { return *facts().output(output).shape; }

  /// However it lies. Has no buffer if the node does not have this input.
  View input(size_t index);
  /// An input that is constant or comes from the host, which puts it through `convert` on the way.
  View converted_input(size_t index, DType dtype, const Shape& shape, std::function<Tensor(const Tensor&)> convert);
  /// Row-major, as is scratch.
  View output(size_t index = 0);
  void alias(size_t output, View view);
  View scratch(DType dtype, const Shape& shape);

  /// Constants of this plan.
  View table(const Tensor& contents);
  template <class Row>
  View table(const std::vector<Row>& rows) {
    return {add_table(std::as_bytes(std::span(rows)))};
  }
  /// A constant of the node that does not depend on the shapes, and so is made for the first plan only.
  View packed(Weights::Key::Kind kind, DType dtype, const Shape& shape, FunctionRef<Tensor()> make);

  template <class Parameters>
  void launch(const Launch& work, const Parameters& parameters) {
    add_dispatch(work, std::as_bytes(std::span(&parameters, 1)));
  }

 private:
  enum class Home : uint8_t { kArena, kTables, kWeights };

  Planner(Device& device, const Graph& graph, Weights& weights, Specialization specialization);

  void plan_node();
  void plan_download(ValueId id);
  Plan finish() &&;

  View view_of(ValueId id);
  View upload(ValueId id, DType dtype, const Shape& shape, std::function<Tensor(const Tensor&)> convert);
  int64_t stage(const View& view);
  int add_buffer(Home home, const Region& region);
  int add_table(std::span<const std::byte> bytes);
  void add_dispatch(const Launch& work, std::span<const std::byte> parameters);

  Device& device_;
  const Graph& graph_;
  Weights& weights_;
  Specialization specialization_;
  std::vector<View> views_;          // By value.
  std::vector<Home> homes_;          // By buffer.
  std::vector<Lifetime> lifetimes_;  // Likewise. The uploads are step 0, and the dispatches follow.
  std::vector<int> node_results_;    // By dispatch: the buffer that its node writes last.
  std::vector<std::byte> tables_;
  Plan plan_;
  int node_ = 0;
  const Inference* facts_ = nullptr;
};

}  // namespace infer::vulkan
