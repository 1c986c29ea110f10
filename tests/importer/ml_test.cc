#include <cmath>

#include "tests/importer/draft.h"
#include "tests/support/errors.h"

namespace infer::test {
namespace {

/// One tree whose root compares feature 0 with 1, and leads to node 1 if that holds, else to node 2.
std::vector<Setting> stump(const std::string& mode, const std::string& stem, const Floats& weights,
                           int nan_is_true = 0) {
  return {{"nodes_modes", Strings{mode, "LEAF", "LEAF"}},
          {"nodes_treeids", Integers{7, 7, 7}},
          {"nodes_nodeids", Integers{0, 1, 2}},
          {"nodes_featureids", Integers{0, 0, 0}},
          {"nodes_values", Floats{1, 0, 0}},
          {"nodes_missing_value_tracks_true", Integers{nan_is_true, 0, 0}},
          {"nodes_falsenodeids", Integers{2, 0, 0}},
          {"nodes_truenodeids", Integers{1, 0, 0}},
          {stem + "_treeids", Integers{7, 7}},
          {stem + "_nodeids", Integers{1, 2}},
          {stem + "_ids", Integers{0, 0}},
          {stem + "_weights", weights}};
}

std::vector<Value> run_operator(const std::string& op_type, const std::vector<Setting>& attributes, const Tensor& x,
                                const std::string& outputs = "y") {
  return run(Draft().input("x", x.dtype(), x.shape()).node(outputs + " = " + op_type + " x", attributes).model(outputs),
             {x});
}

TEST_CASE("every comparison of a tree, at its threshold and for NaN") {
  const std::vector<std::pair<std::string, Floats>> truths = {
      {"BRANCH_LEQ", {1, 1, 0, 0}}, {"BRANCH_LT", {1, 0, 0, 0}}, {"BRANCH_GTE", {0, 1, 1, 0}},
      {"BRANCH_GT", {0, 0, 1, 0}},  {"BRANCH_EQ", {0, 1, 0, 0}}, {"BRANCH_NEQ", {1, 0, 1, 1}}};
  const Tensor x = floats({0, 1, 2, NAN}, {4, 1});
  for (auto [mode, truth] : truths) {
    CHECK(floats_in(run_operator("ai.onnx.ml.TreeEnsembleRegressor", stump(mode, "target", {1, 0}), x)[0]) == truth);
    truth.back() = 1;
    CHECK(floats_in(run_operator("ai.onnx.ml.TreeEnsembleRegressor", stump(mode, "target", {1, 0}, 1), x)[0]) == truth);
  }
}

TEST_CASE("a malformed tree is refused") {
  const auto with_true_child = [](int64_t child) {
    std::vector<Setting> attributes = stump("BRANCH_LT", "target", {1, 0});
    std::ranges::find(attributes, "nodes_truenodeids", &Setting::name)->value = Integers{child, 0, 0};
    return run_operator("ai.onnx.ml.TreeEnsembleRegressor", attributes, floats({0}));
  };
  CHECK_REFUSED(with_true_child(0), "cycle");
  CHECK_REFUSED(with_true_child(9), "tree 7 has no node 9");
}

TEST_CASE("the single score of a binary classifier is a probability or a margin") {
  const auto classify = [](const Floats& weights) {
    std::vector<Setting> attributes = stump("BRANCH_LT", "class", weights);
    attributes.push_back({"classlabels_strings", Strings{"no", "yes"}});
    return run_operator("ai.onnx.ml.TreeEnsembleClassifier", attributes, floats({0, 2}, {2, 1}), "label y");
  };
  CHECK(strings_in(classify({0.25, 0.75})[0]) == Strings{"no", "yes"});
  CHECK(floats_in(classify({0.25, 0.75})[1]) == Floats{0.75, 0.25, 0.25, 0.75});
  CHECK(strings_in(classify({0.25, -3})[0]) == Strings{"yes", "no"});
  CHECK(floats_in(classify({0.25, -3})[1]) == Floats{-0.25, 0.25, 3, -3});
}

TEST_CASE("Scaler rounds after subtracting, which the trees after it rely on") {
  const Floats x = {13.05F, 12.37F, 14.1F};
  const auto scaled =
      run_operator("ai.onnx.ml.Scaler", {{"offset", Floats{13.0006F}}, {"scale", Floats{1.2353F}}}, floats(x));
  for (size_t index = 0; index < x.size(); ++index)
    CHECK(floats_in(scaled[0])[index] == (x[index] - 13.0006F) * 1.2353F);
}

TEST_CASE("a support vector classifier votes by pairs") {
  const auto results = run_operator("ai.onnx.ml.SVMClassifier",
                                    {{"classlabels_ints", Integers{10, 20, 30}},
                                     {"vectors_per_class", Integers{1, 1, 1}},
                                     {"kernel_type", "RBF"},
                                     {"kernel_params", Floats{1, 0, 0}},
                                     {"support_vectors", Floats{0, 2, 4}},
                                     {"coefficients", Floats{1, -1, -1, 1, 1, -1}},
                                     {"rho", Floats{0, 0, 0}}},
                                    floats({4, 0, 2}, {3, 1}), "label y");
  CHECK(floats_in(results[0]) == Floats{30, 10, 20});
  CHECK(floats_in(results[1])[3] == doctest::Approx(1 - std::exp(-4.0)));
}

TEST_CASE("probit is the normal quantile") {
  const Floats z =
      floats_in(run_operator("ai.onnx.ml.LinearRegressor", {{"coefficients", Floats{1}}, {"post_transform", "PROBIT"}},
                             floats({0.5, 0.975F, 1e-9F}, {3, 1}))[0]);
  CHECK(z[0] == 0);
  CHECK(z[1] == doctest::Approx(1.959964));
  CHECK(z[2] == doctest::Approx(-5.997807));
}

TEST_CASE("encoders find NaN, and treat unknown keys as told") {
  CHECK(strings_in(run_operator("ai.onnx.ml.LabelEncoder",
                                {{"keys_floats", Floats{NAN, 0}}, {"values_strings", Strings{"n", "z"}}},
                                floats({-0.F, -NAN, 3}))[0]) == Strings{"z", "n", "_Unused"});
  const auto one_hot = [](int zeros) {
    return run_operator("ai.onnx.ml.OneHotEncoder", {{"cats_strings", Strings{"a", "b"}}, {"zeros", zeros}},
                        strings({"b", "?"}));
  };
  CHECK(floats_in(one_hot(1)[0]) == Floats{0, 1, 0, 0});
  CHECK_REFUSED(one_hot(0), "known categories");
}

TEST_CASE("maps are made from rows and turned back into them") {
  const auto model = Draft()
                         .input("x")
                         .constant("first", integer(0))
                         .node("maps = ai.onnx.ml.ZipMap x", {{"classlabels_int64s", Integers{3, 1}}})
                         .node("map = SequenceAt maps first")
                         .node("a = ai.onnx.ml.DictVectorizer map", {{"int64_vocabulary", Integers{7, 3}}})
                         .node("b = ai.onnx.ml.CastMap map")
                         .node("c = ai.onnx.ml.CastMap map", {{"map_form", "SPARSE"}, {"max_map", 4}})
                         .model("a b c");
  const std::vector<Value> rows = run(model, {floats({30, 10})});
  CHECK(floats_in(rows[0]) == Floats{0, 30});
  CHECK(floats_in(rows[1]) == Floats{10, 30});
  CHECK(floats_in(rows[2]) == Floats{0, 10, 0, 30});
}

TEST_CASE("text is handled as UTF-8") {
  CHECK(strings_in(run_operator("StringNormalizer", {{"case_change_action", "UPPER"}, {"stopwords", Strings{"ÜBER"}}},
                                strings({"über", "éω\xff"}))[0]) == Strings{"ÉΩ\xff"});
  CHECK(strings_in(run_operator("com.microsoft.Tokenizer",
                                {{"separators", Strings{" ", ",+"}}, {"mincharnum", 2}, {"pad_value", "#"}},
                                strings({"é ab,,cd", "éé"}))[0]) == Strings{"ab", "cd", "éé", "#"});
  CHECK_REFUSED(run_operator("RegexFullMatch", {{"pattern", "(a"}}, strings({"a"})), "RE2's syntax");
}

}  // namespace
}  // namespace infer::test
