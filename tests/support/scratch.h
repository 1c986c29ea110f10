#pragma once

#include <string>
#include <string_view>

namespace infer::test {

/// A temporary folder, removed with all that it holds.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(std::string_view name = "") const;
  /// Each makes the folders on the way, and gives the path.
  std::string write(std::string_view name, std::string_view contents) const;
  std::string copy(const std::string& from, std::string_view name) const;

 private:
  std::string root_;
};

}  // namespace infer::test
