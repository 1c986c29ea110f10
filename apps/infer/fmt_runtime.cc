// Distributions ship fmt only as a shared library, which would bring the shared libstdc++ into every start. These are
// the definitions that the program needs of it; with a version that this does not cover, the shared one serves.
#include <fmt/core.h>

#if FMT_VERSION >= 90000 && FMT_VERSION < 110000
#include <fmt/format-inl.h>

namespace fmt::detail {

template auto dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
template auto locale_ref::get<std::locale>() const -> std::locale;
template auto thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl(locale_ref) -> char;
template void buffer<char>::append(const char*, const char*);
template void vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);

}  // namespace fmt::detail
#endif
