#include <array>

#include "importers/onnx/rules.h"
#include "importers/onnx/rules/window.h"
#include "layers/detection.h"
#include "layers/sampling.h"
#include "layers/unpool.h"

namespace infer::onnx_import {
namespace {

void import_grid_sample(NodeImport& node) {
  using Mode = GridSample::Mode;
  using Padding = GridSample::Padding;
  node.emit(GridSample{.mode = node.choice<Mode>("mode", {{"linear", Mode::kLinear},
                                                          {"bilinear", Mode::kLinear},
                                                          {"nearest", Mode::kNearest},
                                                          {"cubic", Mode::kCubic},
                                                          {"bicubic", Mode::kCubic}}),
                       .padding = node.choice<Padding>("padding_mode", {{"zeros", Padding::kZeros},
                                                                        {"border", Padding::kBorder},
                                                                        {"reflection", Padding::kReflection}}),
                       .align_corners = node.flag("align_corners")});
}

void import_affine_grid(NodeImport& node) { node.emit(AffineGrid{.align_corners = node.flag("align_corners")}); }

void import_deform_conv(NodeImport& node) {
  node.emit(DeformConv{.window = import_window(node),
                       .group = node.integer("group", 1),
                       .offset_group = node.integer("offset_group", 1)});
}

void import_roi_align(NodeImport& node) {
  const bool half_pixel =
      node.choice<bool>("coordinate_transformation_mode", {{"half_pixel", true}, {"output_half_pixel", false}});
  node.emit(RoiAlign{.maximum = node.choice<bool>("mode", {{"avg", false}, {"max", true}}),
                     .half_pixel = node.opset() >= 16 && half_pixel,
                     .height = node.integer("output_height", 1),
                     .width = node.integer("output_width", 1),
                     .sampling_ratio = node.integer("sampling_ratio", 0),
                     .spatial_scale = node.real("spatial_scale", 1)});
}

void import_max_roi_pool(NodeImport& node) {
  const Shape pooled = node.integers("pooled_shape");
  require(pooled.size() == 2, "pooled_shape must have 2 values, but has {}", pooled.size());
  node.emit(MaxRoiPool{.height = pooled[0], .width = pooled[1], .spatial_scale = node.real("spatial_scale", 1)});
}

void import_non_max_suppression(NodeImport& node) {
  node.emit(NonMaxSuppression{.center_point_box = node.flag("center_point_box")});
}

template <class Windowed>
void import_windowed(NodeImport& node) {
  node.emit(Windowed{.window = import_window(node)});
}

constexpr auto kRules = std::to_array<ImportRule>({
    {"AffineGrid", "floats", import_affine_grid},
    {"Col2Im", "numbers, bool", import_windowed<Col2Im>},
    {"DeformConv", "floats", import_deform_conv},
    {"GridSample", "numbers, bool", import_grid_sample},
    {"MaxRoiPool", "floats", import_max_roi_pool},
    {"MaxUnpool", "floats", import_windowed<MaxUnpool>},
    {"NonMaxSuppression", "floats", import_non_max_suppression},
    {"RoiAlign", "floats", import_roi_align},
});

}  // namespace

ImportRules vision_rules() { return kRules; }

}  // namespace infer::onnx_import
