// A sweep through time with a best-fit free list: O(n log n), which a decoder can afford at every step.

#include "runtime/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "core/shape.h"

namespace infer {
namespace {

class FreeList {
 public:
  int64_t take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) {
      const int64_t offset = top_;
      top_ = add_sizes(top_, bytes);
      peak_ = std::max(peak_, top_);
      return offset;
    }
    const auto [size, offset] = *fit;
    remove(by_offset_.find(offset));
    if (size > bytes) insert(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (const auto after = by_offset_.find(end); after != by_offset_.end()) end += remove(after);
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      --before;
      if (before->first + before->second == offset) offset -= remove(before);
    }
    if (end == top_) {
      top_ = offset;
    } else {
      insert(offset, end - offset);
    }
  }

  int64_t peak() const { return peak_; }

 private:
  void insert(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  int64_t remove(std::map<int64_t, int64_t>::iterator gap) {
    const auto [offset, size] = *gap;
    by_size_.erase({size, offset});
    by_offset_.erase(gap);
    return size;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t top_ = 0;
  int64_t peak_ = 0;
};

std::vector<size_t> sorted_by(std::span<const Lifetime> buffers, int Lifetime::*time) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return buffers[index].*time; });
  return order;
}

}  // namespace

ArenaLayout lay_out_arena(std::span<const Lifetime> buffers, int64_t alignment) {
  const auto size_of = [&](size_t index) { return round_up(std::max<int64_t>(buffers[index].bytes, 1), alignment); };
  const std::vector<size_t> deaths = sorted_by(buffers, &Lifetime::last);
  auto dying = deaths.begin();
  FreeList free_list;
  ArenaLayout layout{std::vector<int64_t>(buffers.size())};
  for (const size_t index : sorted_by(buffers, &Lifetime::first)) {
    for (; buffers[*dying].last < buffers[index].first; ++dying) {
      free_list.give_back(layout.offsets[*dying], size_of(*dying));
    }
    layout.offsets[index] = free_list.take(size_of(index));
  }
  layout.bytes = free_list.peak();
  return layout;
}

}  // namespace infer
