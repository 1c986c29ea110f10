#pragma once

#include <fmt/core.h>

#include <string_view>

#include "infer/dtype.h"
#include "infer/error.h"

namespace infer {

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(kind, format, fmt::make_format_args(args...));
}

/// Refuses a model or an input. The message is only formatted on failure.
template <class... Args>
void require(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) [[unlikely]]
    throw_error(ErrorKind::kInvalid, format, fmt::make_format_args(args...));
}

/// Throws `error` again, saying where it happened: a file, a node, a tensor.
[[noreturn]] void rethrow_in(std::string_view place, const Error& error);

/// A base for formatters that take no format specification.
struct PlainFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
};

}  // namespace infer

template <>
struct fmt::formatter<infer::DType> : infer::PlainFormatter {
  static auto format(infer::DType dtype, format_context& context) {
    return fmt::format_to(context.out(), "{}", infer::name(dtype));
  }
};
