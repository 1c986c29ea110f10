#include "backends/cpu/chain_steps.h"

#include <algorithm>
#include <map>

#include "core/memory.h"
#include "kernels/cpu/processor.h"

namespace infer::cpu {
namespace {

// Bounds the work of splitting.
constexpr size_t kLongestRun = 4 * BandChain::kMostSteps;

class Chainer {
 public:
  Chainer(std::span<Lifetime> lifetimes, std::span<const int> readers, int threads)
      : lifetimes_(lifetimes), readers_(readers), threads_(threads) {}

  // Whether the second reads all of the first's result, which nothing else needs and the cache would not hold.
  bool links(const Plan::Task& first, const Plan::Task& second) const {
    if (!first.lines || !second.lines) return false;
    const LineStep& from = *first.lines;
    const LineStep& to = *second.lines;
    const int buffer = from.y.view.buffer;
    const int64_t bytes = from.images * from.window.output * from.y.bytes;
    const bool same_lines = to.x.view.buffer == buffer && from.y.view.offset == 0 && to.x.view.offset == 0 &&
                            to.x.bytes == from.y.bytes && to.window.input == from.window.output &&
                            to.images == from.images;
    const bool is_private = lifetimes_[buffer].bytes >= 0 && lifetimes_[buffer].first == first.node &&
                            readers_[buffer] == (first.node == second.node ? 0 : 1);
    return same_lines && is_private && bytes / threads_ > l2_cache_bytes() / 4;
  }

  // A run that does not pay as a whole is cut where the least has to be stored.
  void chain(std::span<Plan::Task> run) {
    if (run.size() < 2) return;
    BandChain::Steps steps(run.size());
    std::ranges::transform(run, steps.begin(), &Plan::Task::lines);
    BandChain chain(std::move(steps), threads_, l2_cache_bytes());
    if (chain.pays()) return adopt(run, std::move(chain));
    const auto smallest = std::ranges::min_element(run.first(run.size() - 1), {},
                                                   [&](const Plan::Task& task) { return result_of(task).bytes; });
    this->chain({run.begin(), smallest + 1});
    this->chain({smallest + 1, run.end()});
  }

  // What any node of a chain uses is in use during all of it.
  void extend_lifetimes() {
    for (Lifetime& lifetime : lifetimes_) {
      if (const auto span = spans_.find(lifetime.first); span != spans_.end()) lifetime.first = span->second.first;
      if (const auto span = spans_.find(lifetime.last); span != spans_.end()) lifetime.last = span->second.last;
    }
  }

 private:
  struct NodeSpan {
    int first;
    int last;
  };

  Lifetime& result_of(const Plan::Task& task) const { return lifetimes_[task.lines->y.view.buffer]; }

  void adopt(std::span<Plan::Task> run, BandChain chain) {
    for (size_t step = 0; step + 1 < run.size(); ++step) result_of(run[step]).bytes = chain.room_bytes(step);
    // Chains come in order, and a node with two steps may end one and start the next.
    for (const Plan::Task& task : run) {
      spans_.try_emplace(task.node, NodeSpan{run.front().node, 0}).first->second.last = run.back().node;
    }
    run.front().chain = std::make_shared<BandChain>(std::move(chain));
  }

  std::span<Lifetime> lifetimes_;
  std::span<const int> readers_;
  int threads_;
  std::map<int, NodeSpan> spans_;  // By node.
};

}  // namespace

void chain_steps(std::span<Plan::Task> tasks, std::span<Lifetime> lifetimes, std::span<const int> readers,
                 int threads) {
  Chainer chainer(lifetimes, readers, threads);
  for (size_t first = 0, end = 1; first < tasks.size(); first = end++) {
    while (end < tasks.size() && end - first < kLongestRun && chainer.links(tasks[end - 1], tasks[end])) ++end;
    chainer.chain(tasks.subspan(first, end - first));
  }
  chainer.extend_lifetimes();
}

}  // namespace infer::cpu
