#include "layers/reduce.h"

#include <array>

#include "importers/onnx/rules.h"

namespace infer::onnx_import {
namespace {

void import_reduce(NodeImport& node, ReduceOp op) {
  node.emit(Reduce{op, node.flag("keepdims", true), node.flag("noop_with_empty_axes")},
            {node.input(0), node.list_input("axes", 1)});
}

template <ReduceOp kOp>
void reduce(NodeImport& node) {
  import_reduce(node, kOp);
}

template <bool kLargest>
void arg_reduce(NodeImport& node) {
  node.emit(ArgReduce{kLargest, node.integer("axis", 0), node.flag("keepdims", true), node.flag("select_last_index")});
}

template <CumulativeOp kOp>
void cumulative(NodeImport& node) {
  node.emit(Cumulative{kOp, node.flag("exclusive"), node.flag("reverse")});
}

void import_log_cum_sum_exp(NodeImport& node) {
  node.emit(Cumulative{CumulativeOp::kLogSumExp}, {node.input(0), node.constant_list({node.integer("axis", 0)})});
}

void import_hardmax(NodeImport& node) {
  const bool flattens = node.opset() < 13;
  node.emit(Hardmax{node.integer("axis", flattens ? 1 : -1), flattens});
}

constexpr auto kRules = std::to_array<ImportRule>({
    {"ArgMax", "numbers", arg_reduce<true>},
    {"ArgMin", "numbers", arg_reduce<false>},
    {"CumProd", "numbers", cumulative<CumulativeOp::kProd>},
    {"CumSum", "numbers", cumulative<CumulativeOp::kSum>},
    {"Hardmax", "floats", import_hardmax},
    {"LogCumSumExp", "floats", import_log_cum_sum_exp},
    {"ReduceL1", "numbers", reduce<ReduceOp::kL1>},
    {"ReduceL2", "numbers", reduce<ReduceOp::kL2>},
    {"ReduceLogSum", "numbers", reduce<ReduceOp::kLogSum>},
    {"ReduceLogSumExp", "numbers", reduce<ReduceOp::kLogSumExp>},
    {"ReduceMax", "numbers, bool", reduce<ReduceOp::kMax>},
    {"ReduceMean", "numbers", reduce<ReduceOp::kMean>},
    {"ReduceMin", "numbers, bool", reduce<ReduceOp::kMin>},
    {"ReduceProd", "numbers", reduce<ReduceOp::kProd>},
    {"ReduceSum", "numbers", reduce<ReduceOp::kSum>},
    {"ReduceSumSquare", "numbers", reduce<ReduceOp::kSumSquare>},
});

}  // namespace

ImportRules reduce_rules() { return kRules; }

}  // namespace infer::onnx_import
