#include "api/backends.h"

#include <algorithm>

#include "api/internals.h"
#include "backends/cpu/backend.h"
#include "core/machine.h"
#include "kernels/cpu/isa.h"

namespace infer {

std::vector<std::string> backend_names() { return {"cpu", "cuda", "ov", "npu", "vulkan", "ref"}; }

BackendStatus backend_status(const std::string& name) {
  const std::vector<std::string> names = backend_names();
  if (std::ranges::find(names, name) == names.end()) {
    fail(ErrorKind::kUsage, "unknown backend \"{}\": choose cpu, cuda, ov, npu, vulkan or ref", name);
  }
  if (name == "cpu") return {.name = name, .built = true, .devices = {cpu::open_backend({.threads = 1})->device()}};
  if (name == "ref") return {.name = name, .built = true, .devices = {"portable reference"}};
  return {.name = name, .problem = "this build of infer does not have it; use --backend=cpu"};
}

OpenBackends open_backends(SessionOptions options) {
  if (options.threads < 0)
    fail(ErrorKind::kUsage, "the number of threads is {}, but must be positive", options.threads);
  if (options.threads == 0) options.threads = usable_cores();
  OpenBackends opened{.threads = options.threads};
  if (options.backend == "ref") return opened;
  opened.cpu = cpu::open_backend(options);
  if (options.backend == "cpu") return opened;
  fail(ErrorKind::kUnavailable, "the backend {} is not available: {}", options.backend,
       backend_status(options.backend).problem);
}

std::vector<std::string> usable_isas() {
  std::vector<std::string> names;
  for (const cpu::Isa isa : cpu::supported_isas()) names.emplace_back(name(isa));
  return names;
}

}  // namespace infer
