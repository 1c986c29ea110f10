#pragma once

#include "tools/quantize/table.h"
#include "tools/quantize/weights.h"

namespace infer::quantizer {

/// Makes quantised forms of one float model. Each weight is rounded once, however many forms are tried.
class Writer {
 public:
  Writer(const EditableModel& model, const Plan& plan) : model_(model), plan_(plan) {}

  /// Only static quantisation reads the table, which must have the plan's ranges.
  EditableModel write(const Kept& kept, const ScaleTable& table);

 private:
  class Draft;
  /// A constant's name and the axis of its output channels.
  using WeightsKey = std::pair<std::string, int>;

  const EditableModel& model_;
  const Plan& plan_;
  std::map<WeightsKey, Int8Weights> int8_;
  std::map<WeightsKey, Int4Weights> int4_;
};

}  // namespace infer::quantizer
