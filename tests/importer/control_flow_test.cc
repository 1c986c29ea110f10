#include "tests/importer/draft.h"
#include "tests/support/errors.h"

namespace infer::test {
namespace {

Draft loop_body() { return Draft().input("turn", DType::kInt64, {}).input("go", DType::kBool, {}).input("v"); }

onnx::ModelProto looping(const std::string& text, const onnx::GraphProto& body, const std::string& outputs) {
  return Draft()
      .input("n", DType::kInt64, {})
      .input("x", DType::kFloat32, {2})
      .node(text, {{"body", body}})
      .model(outputs);
}

TEST_CASE("branches capture values from any depth, also ones that are defined later") {
  const auto inner = Draft().node(
      "deep = If c", {{"then_branch", Draft().node("t = Mul late w").graph("t")}, {"else_branch", Draft().graph("x")}});
  const auto model = Draft()
                         .input("c", DType::kBool, {})
                         .input("x")
                         .constant("w", floats({10}))
                         .node("y = If c", {{"then_branch", inner.graph("deep")}, {"else_branch", Draft().graph("w")}})
                         .node("late = Neg x")
                         .model();
  CHECK(floats_in(run(model, {boolean(true), floats({1, 2})})[0]) == Floats{-10, -20});
  CHECK(floats_in(run(model, {boolean(false), floats({1, 2})})[0]) == Floats{10});
}

TEST_CASE("a branch that does not fit the shapes fails only when it is taken") {
  const auto misfit = Draft().constant("w", floats({1, 2, 3})).node("t = Add x w").graph("t");
  const auto branching = [&](const onnx::GraphProto& other) {
    return Draft()
        .input("c", DType::kBool, {})
        .input("x", DType::kFloat32, {2})
        .node("y = If c", {{"then_branch", misfit}, {"else_branch", other}})
        .model();
  };
  const auto model = branching(Draft().node("e = Neg x").graph("e"));
  CHECK(floats_in(run(model, {boolean(false), floats({1, 2})})[0]) == Floats{-1, -2});
  CHECK_REFUSED(run(model, {boolean(true), floats({1, 2})}), "(Add)");
  CHECK_REFUSED(load(branching(misfit)), "neither branch");
}

TEST_CASE("graphs nest only so deep") {
  onnx::GraphProto graph = Draft().graph("c");
  for (int depth = 0; depth < 31; ++depth) {
    graph = Draft().node("y = If c", {{"then_branch", graph}, {"else_branch", Draft().graph("c")}}).graph("y");
  }
  onnx::ModelProto model = Draft().input("c", DType::kBool, {}).model();
  *model.mutable_graph()->mutable_node() = graph.node();
  CHECK_REFUSED(load(model), "nested more than 30 deep");
}

TEST_CASE("a carried shape is known only as far as the body keeps it") {
  const auto growing = looping("y = Loop n _ x", loop_body().node("w = Concat v x", {{"axis", 0}}).graph("go w"), "y");
  CHECK(load(growing).outputs()[0].shape == Shape{-1});
  CHECK(floats_in(run(growing, {integer(2), floats({1, 2})})[0]) == Floats{1, 2, 1, 2, 1, 2});

  const auto steady = looping("y all = Loop n _ x", loop_body().node("w = Add v x").graph("go w w"), "y all");
  CHECK(load(steady).outputs()[1].shape == Shape{-1, 2});
  CHECK(floats_in(run(steady, {integer(3), floats({1, 2})})[1]) == Floats{2, 4, 3, 6, 4, 8});
  CHECK(run(steady, {integer(0), floats({1, 2})})[1].tensor().shape() == Shape{0, 2});
}

TEST_CASE("a loop that never ends is held to the limits") {
  const Model model = load(looping("y all = Loop _ _ x", loop_body().graph("go v v"), "all"));
  const std::vector<Value> inputs = {integer(0), floats({1, 2})};
  CHECK_REFUSED(Session(model, {.timeout_seconds = 0.02}).run(inputs), "timed out");
  CHECK_REFUSED(Session(model, {.max_memory = 1 << 14}).run(inputs), "memory limit");
}

TEST_CASE("Scan walks any axis in either direction, and opset 8 pads short sequences") {
  const auto body = Draft().input("sum").input("next").node("total = Add sum next").graph("total total");
  const auto across = Draft()
                          .input("s")
                          .input("x", DType::kFloat32, {2, 3})
                          .node("last y = Scan s x", {{"body", body},
                                                      {"num_scan_inputs", 1},
                                                      {"scan_input_axes", Integers{-1}},
                                                      {"scan_input_directions", Integers{1}},
                                                      {"scan_output_axes", Integers{1}},
                                                      {"scan_output_directions", Integers{1}}})
                          .model();
  CHECK(floats_in(run(across, {floats({0, 0}), floats({1, 2, 3, 4, 5, 6}, {2, 3})})[0]) == Floats{6, 5, 3, 15, 11, 6});

  const auto batched = Draft()
                           .constant("lengths", Tensor::of<int64_t>({2}, {3, 1}))
                           .input("s")
                           .input("x", DType::kFloat32, {2, 3})
                           .node("last y = Scan lengths s x", {{"body", body}, {"num_scan_inputs", 1}})
                           .model("y", 8);
  CHECK(floats_in(run(batched, {floats({0, 0}), floats({1, 2, 3, 4, 5, 6}, {2, 3})})[0]) == Floats{1, 3, 6, 4, 0, 0});
}

TEST_CASE("sequences check their positions") {
  const auto model = Draft()
                         .input("x")
                         .input("at", DType::kInt64, {})
                         .constant("two", integer(2))
                         .node("parts = SplitToSequence x two")
                         .node("rest = SequenceErase parts at")
                         .node("y = ConcatFromSequence rest", {{"axis", 0}})
                         .model();
  CHECK(floats_in(run(model, {floats({1, 2, 3, 4, 5}), integer(-2)})[0]) == Floats{1, 2, 5});
  CHECK_REFUSED(run(model, {floats({1, 2, 3, 4, 5}), integer(3)}), "out of range for a sequence of 3");
  CHECK_REFUSED(run(model, {floats({1}), integer(0)}), "the sequence is empty");
}

}  // namespace
}  // namespace infer::test
