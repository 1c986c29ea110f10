#include "kernels/cpu/isa.h"

#include <algorithm>
#include <array>

#include "core/fail.h"

namespace infer::cpu {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({"portable", "avx2", "avx2-vnni", "avx512", "avx512-vnni"});

}  // namespace

std::string_view name(Isa isa) { return kNames.at(static_cast<size_t>(isa)); }

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::kPortable};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) return isas;
  isas.push_back(Isa::kAvx2);
#if !defined(__clang__) || __clang_major__ >= 19
  if (__builtin_cpu_supports("avxvnni")) isas.push_back(Isa::kAvx2Vnni);
#endif
  if (!__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512bw")) {
    return isas;
  }
  isas.push_back(Isa::kAvx512);
  if (__builtin_cpu_supports("avx512vnni")) isas.push_back(Isa::kAvx512Vnni);
#endif
  return isas;
}

bool multiplies_bfloats([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  return isa == Isa::kAvx512Vnni && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

Isa choose_isa(std::string_view cap) {
  const auto* named = cap.empty() ? &kNames.back() : std::ranges::find(kNames, cap);
  if (named == kNames.end()) {
    fail(ErrorKind::kUsage, "unknown instruction set \"{}\": choose portable, avx2, avx2-vnni, avx512 or avx512-vnni",
         cap);
  }
  const std::vector<Isa> isas = supported_isas();
  return *(std::ranges::upper_bound(isas, static_cast<Isa>(named - kNames.begin())) - 1);
}

}  // namespace infer::cpu
