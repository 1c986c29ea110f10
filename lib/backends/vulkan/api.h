#pragma once

#include <vulkan/vulkan.h>

#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

// Errors and ownership for Vulkan's C interface.
namespace infer::vulkan {

/// Throws unless the call succeeded.
void check(VkResult result, std::string_view call);

template <class Handle>
struct Destroyer {
  VkDevice device = VK_NULL_HANDLE;
  void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*) = nullptr;

  void operator()(Handle handle) const { destroy(device, handle, nullptr); }
};

/// An object of a device, which must outlive it.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle>>;

template <class Handle, class Info>
Owned<Handle> create(VkDevice device, const Info& info, std::string_view call,
                     VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                     void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*)) {
  Handle handle = VK_NULL_HANDLE;
  check(make(device, &info, nullptr, &handle), call);
  return {handle, {device, destroy}};
}

/// What a function lists that is called once for the count and once for the items. Empty if it fails.
template <class Item, class List, class... Arguments>
std::vector<Item> enumerate(List list, Arguments... arguments) {
  uint32_t count = 0;
  list(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  list(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

}  // namespace infer::vulkan
