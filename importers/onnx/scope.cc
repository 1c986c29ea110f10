#include "importers/onnx/scope.h"

namespace infer::onnx_import {

std::string NodeNames::unique(const std::string& wanted) {
  int& count = uses[wanted];
  if (count++ == 0) return wanted;
  while (true) {
    std::string numbered = fmt::format("{}#{}", wanted, count);
    if (uses.emplace(numbered, 1).second) return numbered;
    ++count;
  }
}

ValueId GraphImport::reach(const GraphImport& owner, ValueId id) {
  if (this == &owner || id == kNoValue) return id;
  const ValueId outer_id = outer->reach(owner, id);
  const auto [capture, is_new] = captures.try_emplace(outer_id);
  if (is_new) {
    ValueInfo value = outer->graph.values[outer_id];
    if (outer->overridable.contains(outer_id)) {
      value.fact = {value.fact.type, Shape(value.fact.contents.rank(), kUnknown)};
    }
    capture->second = graph.add_value(std::move(value.name), std::move(value.fact));
  }
  return capture->second;
}

const Attribute* find_attribute(const Attributes& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

void Scope::define(std::string_view name, ValueId id) {
  require(values.emplace(name, id).second, "the value \"{}\" is defined twice", name);
}

ValueId Scope::find(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
    const auto found = scope->values.find(name);
    if (found != scope->values.end()) return target.reach(scope->target, found->second);
  }
  fail(ErrorKind::kInvalid, "\"{}\" is undefined: no input, initializer or node has that name", name);
}

}  // namespace infer::onnx_import
