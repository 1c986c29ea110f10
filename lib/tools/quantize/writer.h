#pragma once

#include "tools/quantize/table.h"
#include "tools/quantize/weights.h"

namespace infer::quantizer {

/// Makes quantised forms of one float model. Each weight is rounded once, however many forms are tried.
class Writer {
 public:
  /// `weight_range` is the greatest level of a product's int8 weights.
  Writer(const EditableModel& model, const Plan& plan, int weight_range)
      : model_(model), plan_(plan), weight_range_(weight_range) {}

  /// Only static quantisation reads the table, which must have the plan's ranges.
  EditableModel write(const Kept& kept, const ScaleTable& table);

 private:
  class Draft;
  /// A constant's name and the axis of its output channels.
  using WeightsKey = std::pair<std::string, int>;

  const EditableModel& model_;
  const Plan& plan_;
  int weight_range_;
  std::map<std::pair<WeightsKey, int>, Int8Weights> int8_;  ///< For each range.
  std::map<WeightsKey, Int4Weights> int4_;
};

}  // namespace infer::quantizer
