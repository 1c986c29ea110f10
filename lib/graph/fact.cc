#include "graph/fact.h"

namespace infer {

Fact Fact::of(const Value& value) {
  if (value.is_tensor()) return of(value.tensor());
  Fact fact{.type = {.kind = value.kind()}};
  if (!value.items().empty()) {
    const Value& item = value.items().back();
    fact.type.item_kind = item.kind();
    fact.type.dtype = of(item).type.dtype;
  }
  return fact;
}

}  // namespace infer
