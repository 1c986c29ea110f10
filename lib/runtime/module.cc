#include "runtime/module.h"

namespace infer {

const char* build_id() { return INFER_BUILD_ID; }

}  // namespace infer
