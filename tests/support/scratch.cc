#include "tests/support/scratch.h"

#include <cstdlib>
#include <filesystem>

#include "core/fail.h"
#include "core/file.h"

namespace infer::test {

namespace fs = std::filesystem;

Scratch::Scratch() : root_(fs::temp_directory_path() / "infer-test-XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) fail(ErrorKind::kFailure, "cannot make the folder {}", root_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string Scratch::path(std::string_view name) const { return fs::path(root_) / name; }

std::string Scratch::write(std::string_view name, std::string_view contents) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  write_file(path(name), contents);
  return path(name);
}

std::string Scratch::copy(const std::string& from, std::string_view name) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  fs::copy(from, path(name), fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  return path(name);
}

}  // namespace infer::test
