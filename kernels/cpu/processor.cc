#include "kernels/cpu/processor.h"

#include <unistd.h>

#include <array>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace infer::cpu {
namespace {

#if defined(__x86_64__)
std::array<uint32_t, 4> cpuid(uint32_t leaf) {
  std::array<uint32_t, 4> words{};
  __cpuid(leaf, words[0], words[1], words[2], words[3]);
  return words;
}
#endif

int64_t ask_l2_cache_bytes() {
  constexpr int64_t kUsualSize = 512 << 10;
#if defined(__x86_64__)
  // One question, where sysconf asks many, each of which traps in a virtual machine.
  const int64_t bytes = int64_t{cpuid(0x80000006)[2] >> 16} << 10;
#else
  const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
  return bytes > 0 ? bytes : kUsualSize;
}

}  // namespace

std::string processor_name() {
#if defined(__x86_64__)
  std::array<char, 49> brand{};
  for (uint32_t part = 0; part < 3; ++part) std::memcpy(&brand[16 * part], cpuid(0x80000002 + part).data(), 16);
  std::string name = brand.data();
  name.erase(name.find_last_not_of(' ') + 1);
  return name.erase(0, name.find_first_not_of(' '));
#elif defined(__aarch64__)
  return "AArch64";
#else
  return "CPU";
#endif
}

int64_t l2_cache_bytes() {
  static const int64_t bytes = ask_l2_cache_bytes();
  return bytes;
}

}  // namespace infer::cpu
