#include "core/fail.h"

namespace infer {

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

void rethrow_in(std::string_view place, const Error& error) { fail(error.kind(), "{}: {}", place, error.what()); }

}  // namespace infer
