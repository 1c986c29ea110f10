#include "graph/params.h"

namespace infer {

void Params::append(std::string_view name, Item value) { entries_.push_back({std::string(name), std::move(value)}); }

}  // namespace infer
