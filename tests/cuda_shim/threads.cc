#include "tests/cuda_shim/threads.h"

#include <ucontext.h>

#include <array>
#include <csetjmp>
#include <deque>
#include <vector>

namespace infer::cuda::shim {
namespace {

constexpr unsigned kWarp = 32;
constexpr unsigned kMostThreads = 1024;

// Runs one thread after another, so that a kernel without barriers needs only one.
struct Worker {
  std::jmp_buf place;
  std::array<std::byte, 32 << 10> stack;
};

// swapcontext() would make a system call each time, and a model switches millions of times.
[[gnu::noinline]] void switch_between(std::jmp_buf& from, std::jmp_buf& to) {
  if (_setjmp(from) == 0) _longjmp(to, 1);
}

using Workers = std::vector<Worker*>;

class Scheduler {
 public:
  bool run_grid(const std::function<void()>& kernel) {
    kernel_ = &kernel;
    backwards_ = !backwards_;
    for (unsigned turn = 0; turn < gridDim.x; ++turn) {
      blockIdx = {in_order(turn, gridDim.x), 0, 0};
      if (!run_block()) return false;
    }
    return true;
  }

  void synchronize_block() { arrive(at_block_barrier_, blockDim.x); }
  void synchronize_warp() { arrive(at_warp_barrier_[threadIdx.x / kWarp], kWarp); }

  // Two slots suffice, since no lane gets more than one exchange ahead of another.
  uint64_t exchange(uint64_t bits, int distance) {
    const unsigned slot = exchanges_[threadIdx.x]++ % 2;
    passed_[threadIdx.x][slot] = bits;
    synchronize_warp();
    return passed_[threadIdx.x ^ distance][slot];
  }

 private:
  unsigned in_order(unsigned turn, unsigned count) const { return backwards_ ? count - 1 - turn : turn; }

  bool run_block() {
    started_ = finished_ = 0;
    exchanges_ = {};
    while (!ready_.empty() || started_ < blockDim.x) {
      if (ready_.empty() && idle_.empty()) hire();
      Workers& source = ready_.empty() ? idle_ : ready_;
      current_ = source.back();
      source.pop_back();
      switch_between(home_, current_->place);
    }
    if (finished_ == blockDim.x) return true;
    at_block_barrier_.clear();
    at_warp_barrier_ = {};
    return false;
  }

  // The new worker comes back as soon as it is idle.
  [[gnu::noinline]] void hire() {
    current_ = &workers_.emplace_back();
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = {.ss_sp = current_->stack.data(), .ss_size = current_->stack.size()};
    start.uc_link = nullptr;
    makecontext(&start, work, 0);
    if (_setjmp(home_) == 0) setcontext(&start);
  }

  static void work();

  void wait_among(Workers& workers) {
    workers.push_back(current_);
    switch_between(current_->place, home_);
  }

  void arrive(Workers& barrier, unsigned expected) {
    if (barrier.size() + 1 == expected) {
      ready_.insert(ready_.end(), barrier.begin(), barrier.end());
      return barrier.clear();
    }
    const uint3 own = threadIdx;
    wait_among(barrier);
    threadIdx = own;
  }

  const std::function<void()>* kernel_ = nullptr;
  bool backwards_ = false;
  unsigned started_ = 0;
  unsigned finished_ = 0;
  std::jmp_buf home_;
  std::deque<Worker> workers_;
  Worker* current_ = nullptr;
  Workers idle_;
  Workers ready_;
  Workers at_block_barrier_;
  std::array<Workers, kMostThreads / kWarp> at_warp_barrier_;
  std::array<uint8_t, kMostThreads> exchanges_;
  std::array<std::array<uint64_t, 2>, kMostThreads> passed_;
};

Scheduler scheduler;

void Scheduler::work() {
  while (true) {
    scheduler.wait_among(scheduler.idle_);
    while (scheduler.started_ < blockDim.x) {
      threadIdx = {scheduler.in_order(scheduler.started_++, blockDim.x), 0, 0};
      (*scheduler.kernel_)();
      ++scheduler.finished_;
    }
  }
}

}  // namespace

bool run_grid(dim3 grid, dim3 block, const std::function<void()>& kernel) {
  gridDim = grid;
  blockDim = block;
  return scheduler.run_grid(kernel);
}

void synchronize_block() { scheduler.synchronize_block(); }
void synchronize_warp() { scheduler.synchronize_warp(); }
uint64_t exchange_in_warp(uint64_t bits, int distance) { return scheduler.exchange(bits, distance); }

}  // namespace infer::cuda::shim
