#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace infer::cpu {

/// Instruction sets, from the least capable on. kPortable is SSSE3 on x86-64 and NEON on AArch64.
enum class Isa : uint8_t { kPortable, kAvx2, kAvx2Vnni, kAvx512, kAvx512Vnni };

std::string_view name(Isa isa);
/// Those that this processor has.
std::vector<Isa> supported_isas();
/// The best supported one up to `cap`, a name or empty.
Isa choose_isa(std::string_view cap);

/// Whether kernels of this instruction set may multiply bfloat16 on this processor.
bool multiplies_bfloats(Isa isa);

/// Floats in a vector.
constexpr int lanes_of(Isa isa) { return isa >= Isa::kAvx512 ? 16 : isa >= Isa::kAvx2 ? 8 : 4; }

/// Picks one build of a kernel. A kernel is a `template <Isa> struct` with a static `run`, declared in a header and
/// defined in a .simd.cc file, which is compiled once for each vector width.
template <template <Isa> class Kernel>
auto select([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa >= Isa::kAvx512) return &Kernel<Isa::kAvx512>::run;
  if (isa >= Isa::kAvx2) return &Kernel<Isa::kAvx2>::run;
#endif
  return &Kernel<Isa::kPortable>::run;
}

}  // namespace infer::cpu
