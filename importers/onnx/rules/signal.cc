#include "layers/signal.h"

#include <array>

#include "importers/onnx/rules.h"

namespace infer::onnx_import {
namespace {

void import_dft(NodeImport& node) {
  const ValueId axis =
      node.opset() < 20 ? node.constant(Tensor::of<int64_t>({}, {node.integer("axis", 1)})) : node.optional_input(2);
  node.emit(Dft{.inverse = node.flag("inverse"), .onesided = node.flag("onesided")},
            {node.input(0), node.optional_input(1), axis});
}

void import_stft(NodeImport& node) { node.emit(Stft{.onesided = node.flag("onesided", true)}); }

void emit_window(NodeImport& node, const std::array<double, 3>& coefficients) {
  node.emit(CosineWindow{.coefficients = coefficients,
                         .periodic = node.flag("periodic", true),
                         .dtype = node.dtype("output_datatype", DType::kFloat32)});
}

void import_hann_window(NodeImport& node) { emit_window(node, {0.5, 0.5, 0}); }

void import_blackman_window(NodeImport& node) { emit_window(node, {0.42, 0.5, 0.08}); }

void import_hamming_window(NodeImport& node) {
  if (node.opset() < 29) return emit_window(node, {25.0 / 46, 21.0 / 46, 0});
  emit_window(node, {node.real("alpha", 0.54F), node.real("beta", 0.46F), 0});
}

void import_mel_weight_matrix(NodeImport& node) {
  node.emit(MelWeightMatrix{.dtype = node.dtype("output_datatype", DType::kFloat32)});
}

constexpr auto kRules = std::to_array<ImportRule>({
    {"BlackmanWindow", "numbers", import_blackman_window},
    {"DFT", "floats", import_dft},
    {"HammingWindow", "numbers", import_hamming_window},
    {"HannWindow", "numbers", import_hann_window},
    {"MelWeightMatrix", "numbers", import_mel_weight_matrix},
    {"STFT", "floats", import_stft},
});

}  // namespace

ImportRules signal_rules() { return kRules; }

}  // namespace infer::onnx_import
