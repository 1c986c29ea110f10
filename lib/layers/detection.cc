#include "layers/detection.h"

#include <algorithm>
#include <cmath>

#include "layers/operand_checks.h"

namespace infer {
namespace {

void infer_pooled_boxes(Inference& node, int64_t box_columns, int64_t height, int64_t width) {
  require_floats(node, 0, "X");
  require_floats(node, 1, "rois");
  require_shape(node, 0, "X", Shape(4, kUnknown));
  require_shape(node, 1, "rois", {kUnknown, box_columns});
  require(height > 0 && width > 0, "the pooled size must be positive, but is {} by {}", height, width);
  node.set_shape(0, {node.shape(1)[0], node.shape(0)[1], height, width});
}

int64_t checked_sample(double sample, int64_t batch) {
  require(sample >= 0 && sample < batch, "a box refers to the sample {} of a batch of {}", sample, batch);
  return static_cast<int64_t>(sample);
}

/// Coordinates in the feature map's pixels.
std::vector<double> scaled_box(std::span<const double> box, float scale) {
  std::vector<double> scaled;
  for (const double coordinate : box) {
    scaled.push_back(static_cast<float>(coordinate * scale));
    require(std::abs(scaled.back()) < 0x1p31, "a box has the coordinate {}, which is out of range", coordinate);
  }
  return scaled;
}

/// What RoiAlign's samples read along one axis of one bin.
struct BinTaps {
  struct Tap {
    int64_t index;
    double weight;
  };
  std::vector<Tap> taps;
  int64_t samples = 0;
  bool clipped = false;  ///< Some samples lie outside the image, and are zero.
};

std::vector<BinTaps> align_axis(const RoiAlign& layer, double start, double end, int64_t bins, int64_t size) {
  const double bin_size = (layer.half_pixel ? end - start : std::max(end - start, 1.0)) / bins;
  const int64_t samples =
      layer.sampling_ratio > 0 ? layer.sampling_ratio : static_cast<int64_t>(std::ceil(static_cast<float>(bin_size)));
  if (layer.half_pixel) start -= 0.5;
  std::vector<BinTaps> result(bins, {.samples = samples});
  for (int64_t bin = 0; bin < bins; ++bin) {
    check_deadline();
    for (int64_t sample = 0; sample < samples; ++sample) {
      const double position = start + (bin + (sample + 0.5) / samples) * bin_size;
      if (position < -1 || position > size || size == 0) {
        result[bin].clipped = true;
        // A box may reach billions of samples beyond the image. Those lie at most a pixel apart, in rising order.
        if (layer.sampling_ratio == 0) sample += position < -1 ? std::max<int64_t>(-position / 2 - 1, 0) : samples;
        continue;
      }
      const double x = std::clamp<double>(position, 0, size - 1);
      const auto low = static_cast<int64_t>(x);
      result[bin].taps.push_back({low, 1 - (x - low)});
      result[bin].taps.push_back({std::min(low + 1, size - 1), x - low});
    }
  }
  return result;
}

/// As the standard has it, the maximum is over the weighted corners of the samples.
double pool_bin(bool maximum, const double* plane, int64_t pitch, const BinTaps& rows, const BinTaps& columns) {
  if (rows.taps.empty() || columns.taps.empty()) return 0;
  double sum = 0;
  double largest = rows.clipped || columns.clipped ? 0 : -HUGE_VAL;
  for (const BinTaps::Tap& row : rows.taps) {
    for (const BinTaps::Tap& column : columns.taps) {
      const double term = row.weight * column.weight * plane[row.index * pitch + column.index];
      sum += term;
      largest = std::max(largest, term);
    }
  }
  return maximum ? largest : sum / rows.samples / columns.samples;
}

/// The pixels, from the first up to the second, of one of MaxRoiPool's bins.
std::pair<int64_t, int64_t> bin_range(double start, double end, int64_t bin, int64_t bins, int64_t size) {
  const int64_t first = std::llround(start);
  // In float32, like the runtimes that these networks were trained with.
  const float bin_size = static_cast<float>(std::max<int64_t>(std::llround(end) - first + 1, 1)) / bins;
  const auto clamped = [&](float offset) { return std::clamp<int64_t>(first + static_cast<int64_t>(offset), 0, size); };
  return {clamped(std::floor(bin * bin_size)), clamped(std::ceil((bin + 1) * bin_size))};
}

/// In float32, the operator's only type, so that an overlap right at the threshold is judged as elsewhere.
struct Box {
  float left, top, right, bottom;

  static Box of(const float* box, bool centered) {
    if (centered) return {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2};
    return {std::min(box[1], box[3]), std::min(box[0], box[2]), std::max(box[1], box[3]), std::max(box[0], box[2])};
  }
  float area() const { return (right - left) * (bottom - top); }
  float intersection_over_union(const Box& other) const {
    const float width = std::min(right, other.right) - std::max(left, other.left);
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    return width > 0 && height > 0 ? width * height / (area() + other.area() - width * height) : 0;
  }
};

template <class T>
std::optional<T> optional_scalar(const Evaluation& node, size_t index) {
  if (!node.has_input(index) || node.input(index).size() == 0) return std::nullopt;
  return to_scalar<T>(node.input(index));
}

}  // namespace

void RoiAlign::infer_shapes(Inference& node) const {
  constexpr int64_t kMostSamples = 4096;
  infer_pooled_boxes(node, 4, height, width);
  require_integers(node, 2, "batch_indices");
  require_shape(node, 2, "batch_indices", {node.shape(1)[0]});
  require(sampling_ratio >= 0 && sampling_ratio <= kMostSamples, "sampling_ratio must lie between 0 and {}, but is {}",
          kMostSamples, sampling_ratio);
}

void RoiAlign::evaluate(Evaluation& node) const {
  const Shape& shape = node.shape(0);
  const std::vector<double> x = node.read<double>(0);
  const std::vector<double> boxes = node.read<double>(1);
  const std::vector<double> samples = node.read<double>(2);
  std::vector<double> y;
  y.reserve(node.output(0).size());
  for (size_t index = 0; index < samples.size() && shape[1] > 0; ++index) {
    const int64_t sample = checked_sample(samples[index], shape[0]);
    const std::vector<double> box = scaled_box(std::span(boxes).subspan(4 * index, 4), spatial_scale);
    const std::vector<BinTaps> rows = align_axis(*this, box[1], box[3], height, shape[2]);
    const std::vector<BinTaps> columns = align_axis(*this, box[0], box[2], width, shape[3]);
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      const double* plane = x.data() + (sample * shape[1] + channel) * shape[2] * shape[3];
      for (const BinTaps& row : rows) {
        for (const BinTaps& column : columns) y.push_back(pool_bin(maximum, plane, shape[3], row, column));
      }
    }
  }
  node.write(0, y);
}

void RoiAlign::describe(Params& params) const {
  params.add("mode", maximum ? "max" : "avg");
  params.add("coordinate_transformation_mode", half_pixel ? "half_pixel" : "output_half_pixel");
  params.add("output_height", height);
  params.add("output_width", width);
  params.add("sampling_ratio", sampling_ratio);
  params.add("spatial_scale", spatial_scale);
}

void MaxRoiPool::infer_shapes(Inference& node) const { infer_pooled_boxes(node, 5, height, width); }

void MaxRoiPool::evaluate(Evaluation& node) const {
  const Shape& shape = node.shape(0);
  const std::vector<double> x = node.read<double>(0);
  const std::vector<double> boxes = node.read<double>(1);
  std::vector<double> y;
  y.reserve(node.output(0).size());
  for (size_t first = 0; first < boxes.size(); first += 5) {
    const int64_t sample = checked_sample(boxes[first], shape[0]);
    const std::vector<double> box = scaled_box(std::span(boxes).subspan(first + 1, 4), spatial_scale);
    for (int64_t bin = 0; bin < shape[1] * height * width; ++bin) {
      const double* plane = x.data() + (sample * shape[1] + bin / width / height) * shape[2] * shape[3];
      const auto [top, bottom] = bin_range(box[1], box[3], bin / width % height, height, shape[2]);
      const auto [left, right] = bin_range(box[0], box[2], bin % width, width, shape[3]);
      double largest = top < bottom && left < right ? -HUGE_VAL : 0;
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column)
          largest = std::max(largest, plane[row * shape[3] + column]);
      }
      y.push_back(largest);
    }
  }
  node.write(0, y);
}

void MaxRoiPool::describe(Params& params) const {
  params.add("pooled_shape", Shape{height, width});
  params.add("spatial_scale", spatial_scale);
}

void NonMaxSuppression::infer_types(Inference& node) { node.set_dtype(0, DType::kInt64); }

void NonMaxSuppression::infer_shapes(Inference& node) {
  require_floats(node, kBoxes, "boxes");
  require_floats(node, kScores, "scores");
  require_shape(node, kBoxes, "boxes", {kUnknown, kUnknown, 4});
  require_shape(node, kScores, "scores", {node.shape(kBoxes)[0], kUnknown, node.shape(kBoxes)[1]});
  node.set_shape(0, {kUnknown, 3});
}

void NonMaxSuppression::evaluate(Evaluation& node) const {
  const int64_t limit = optional_scalar<int64_t>(node, kMaxPerClass).value_or(0);
  const float most_overlap = optional_scalar<float>(node, kIouThreshold).value_or(0);
  const std::optional<float> least_score = optional_scalar<float>(node, kScoreThreshold);
  require(most_overlap >= 0 && most_overlap <= 1, "iou_threshold must lie between 0 and 1, but is {}", most_overlap);
  const auto [batch, classes, count] = split_at(node.shape(kScores), 1);
  const std::vector<float> boxes = node.read<float>(kBoxes);
  const std::vector<float> all_scores = node.read<float>(kScores);
  std::vector<int64_t> selected;
  for (int64_t line = 0; count > 0 && line < batch * classes; ++line) {
    const float* scores = &all_scores[line * count];
    // A heap, since usually only the first few candidates are looked at.
    std::vector<int64_t> candidates;
    for (int64_t index = 0; index < count; ++index) {
      if (least_score ? scores[index] > *least_score : !std::isnan(scores[index])) candidates.push_back(index);
    }
    const auto worse = [=](int64_t a, int64_t b) { return scores[a] != scores[b] ? scores[a] < scores[b] : a > b; };
    std::make_heap(candidates.begin(), candidates.end(), worse);
    std::vector<Box> kept;
    for (; !candidates.empty() && std::ssize(kept) < limit; candidates.pop_back()) {
      std::pop_heap(candidates.begin(), candidates.end(), worse);
      const Box box = Box::of(&boxes[(line / classes * count + candidates.back()) * 4], center_point_box);
      const auto suppresses = [&](const Box& better) { return box.intersection_over_union(better) > most_overlap; };
      if (std::ranges::any_of(kept, suppresses)) continue;
      check_deadline();
      kept.push_back(box);
      selected.insert(selected.end(), {line / classes, line % classes, candidates.back()});
    }
  }
  node.set_output(0, Tensor::of({std::ssize(selected) / 3, 3}, selected));
}

void NonMaxSuppression::describe(Params& params) const { params.add("center_point_box", center_point_box); }

}  // namespace infer
