#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace infer {

/// A layer's parameters, listed for people to read. Nothing computes with these.
class Params {
 public:
  using Item = std::variant<bool, int64_t, double, std::string, std::vector<int64_t>, std::vector<float>>;
  struct Entry {
    std::string name;
    Item value;
  };

  template <class T>
  void add(std::string_view name, const T& value) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      append(name, static_cast<int64_t>(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      append(name, static_cast<double>(value));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      append(name, std::string(value));
    } else {
      append(name, value);
    }
  }

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  void append(std::string_view name, Item value);

  std::vector<Entry> entries_;
};

}  // namespace infer
