#include "api/modules.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "core/shared_limits.h"

namespace infer {
namespace {

/// The shared library or the program that holds this code.
std::filesystem::path own_file() {
  Dl_info symbol;
  void* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &symbol, &object, RTLD_DL_LINKMAP);
  const std::string_view library = object != nullptr ? static_cast<link_map*>(object)->l_name : "";
  std::error_code unknown;
  return std::filesystem::canonical(library.empty() ? "/proc/self/exe" : library, unknown);
}

std::vector<std::filesystem::path> module_folders() {
  if (const char* chosen = std::getenv("INFER_BACKEND_DIR")) return {chosen};
  const std::filesystem::path here = own_file().parent_path();
  // A build folder, and an installation wherever it has been moved.
  return {here / "backends", here / "../lib/infer"};
}

}  // namespace

const BackendModule* load_module(std::string_view name, std::string_view needs) {
  for (const std::filesystem::path& folder : module_folders()) {
    const std::string path = (folder / fmt::format("infer_{}.so", name)).lexically_normal();
    if (std::error_code unreadable; !std::filesystem::exists(path, unreadable)) continue;
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr)
      fail(ErrorKind::kUnavailable, "its module does not load ({}); it needs {}", dlerror(), needs);
    const auto function = [&](const char* symbol) {
      void* address = dlsym(library, symbol);
      if (address == nullptr) fail(ErrorKind::kUnavailable, "{} is no module of infer: it lacks {}", path, symbol);
      return address;
    };
    const BackendModule* module = reinterpret_cast<decltype(&infer_backend_module)>(function("infer_backend_module"))();
    if (std::strcmp(module->build_id, build_id()) != 0) {
      fail(ErrorKind::kUnavailable, "{} is of the build {}, but this program is {}; install both from one build", path,
           module->build_id, build_id());
    }
    reinterpret_cast<decltype(&infer_adopt_limits)>(function("infer_adopt_limits"))(own_limits);
    return module;
  }
  return nullptr;
}

}  // namespace infer
