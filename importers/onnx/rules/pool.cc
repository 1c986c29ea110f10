#include "layers/pool.h"

#include <array>

#include "importers/onnx/rules.h"
#include "importers/onnx/rules/window.h"

namespace infer::onnx_import {
namespace {

template <Pool::Op kOp>
void import_pool(NodeImport& node) {
  require(node.has("kernel_shape"), "the attribute \"kernel_shape\" is required, but missing");
  node.emit(Pool{.op = kOp,
                 .window = import_window(node),
                 .count_include_pad = node.flag("count_include_pad"),
                 .p = node.integer("p", 2),
                 .column_major_indices = node.flag("storage_order")});
}

template <Pool::Op kOp>
void import_global_pool(NodeImport& node) {
  node.emit(Pool{.op = kOp, .global = true, .p = node.integer("p", 2)});
}

constexpr auto kRules = std::to_array<ImportRule>({
    {"AveragePool", "floats", import_pool<Pool::Op::kAverage>},
    {"GlobalAveragePool", "floats", import_global_pool<Pool::Op::kAverage>},
    {"GlobalLpPool", "floats", import_global_pool<Pool::Op::kLp>},
    {"GlobalMaxPool", "floats", import_global_pool<Pool::Op::kMax>},
    {"LpPool", "floats", import_pool<Pool::Op::kLp>},
    {"MaxPool", "floats, int8, uint8", import_pool<Pool::Op::kMax>},
});

}  // namespace

ImportRules pool_rules() { return kRules; }

}  // namespace infer::onnx_import
