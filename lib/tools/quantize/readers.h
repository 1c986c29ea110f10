#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "importers/onnx/edit/editable_model.h"

namespace infer::quantizer {

/// Which node reads each tensor, as the model stood when this was made.
class Readers {
 public:
  explicit Readers(const EditableModel& model) {
    for (const Port& output : model.original().outputs) only_[output.name] = std::nullopt;
    for (size_t index = 0; index < model.nodes.size(); ++index) {
      for (const std::string& name : model.nodes[index].reads()) {
        if (!only_.emplace(name, index).second) only_[name] = std::nullopt;
      }
    }
  }

  /// The node's position, if the tensor is read just once and is no output of the model.
  std::optional<size_t> only(const std::string& tensor) const {
    const auto found = only_.find(tensor);
    return found != only_.end() ? found->second : std::nullopt;
  }

 private:
  std::unordered_map<std::string, std::optional<size_t>> only_;
};

}  // namespace infer::quantizer
