#include "importers/onnx/node_import.h"

#include <algorithm>

#include "layers/cast.h"

namespace infer::onnx_import {

ValueId NodeImport::input(size_t index) const {
  require(has_input(index), "input {} is required, but missing", index);
  return inputs()[index];
}

DType NodeImport::dtype(std::string_view name, DType fallback) const {
  const int64_t code = integer(name, 0);
  if (code == 0) return fallback;
  const std::optional<DType> dtype = dtype_from_code(code);
  require(dtype.has_value(), "the attribute \"{}\" is {}, which is no element type", name, code);
  return *dtype;
}

ValueId NodeImport::list_input(std::string_view attribute, size_t index) {
  return has(attribute) ? constant_list(integers(attribute)) : optional_input(index);
}

ValueId NodeImport::converted(ValueId value, DType dtype) {
  return dtype_of(value) == dtype ? value : add(Cast{dtype}, {value});
}

void NodeImport::emit(Layer layer, std::vector<ValueId> inputs) {
  const std::vector<ValueId> outputs = add(std::move(layer), std::move(inputs), output_count());
  for (size_t index = 0; index < outputs.size(); ++index) set_output(index, outputs[index]);
}

size_t NodeImport::choose(std::string_view name, std::span<const std::string_view> options) const {
  if (!has(name)) return 0;
  const std::string value = text(name);
  const auto found = std::find(options.begin(), options.end(), value);
  if (found != options.end()) return found - options.begin();
  std::string known;
  for (const std::string_view option : options) known += fmt::format("{}\"{}\"", known.empty() ? "" : ", ", option);
  fail(ErrorKind::kInvalid, "the attribute \"{}\" is \"{}\", but must be one of {}", name, value, known);
}

}  // namespace infer::onnx_import
