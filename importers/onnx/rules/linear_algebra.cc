#include "layers/linear_algebra.h"

#include <array>

#include "importers/onnx/rules.h"

namespace infer::onnx_import {
namespace {

void import_det(NodeImport& node) { node.emit(Det{}); }

void import_grouped_matmul(NodeImport& node) { node.emit(GroupedMatMul{.trans_b = node.flag("transB")}); }

constexpr auto kRules = std::to_array<ImportRule>({
    {"Det", "floats", import_det},
    {"GroupedMatMul", "floats", import_grouped_matmul},
});

}  // namespace

ImportRules linear_algebra_rules() { return kRules; }

}  // namespace infer::onnx_import
