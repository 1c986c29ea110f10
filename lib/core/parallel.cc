#include "core/parallel.h"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <optional>

#include "core/memory.h"
#include "core/shape.h"

namespace infer {
namespace {

constexpr int kMaxThreads = 256;
// Enough to even out threads of unequal speed, few enough that claiming them costs nothing.
constexpr int64_t kChunksPerThread = 8;

// Spins for some tens of microseconds, then lets a thread that shares this core run.
template <class Condition>
void wait_until(const Condition& ready) {
  constexpr int kSpins = 1000;
  for (int spins = 0; !ready(); spins += spins < kSpins ? 1 : 0) {
    if (spins == kSpins) {
      sched_yield();
      continue;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
}

// The scheduler can leave two busy threads on one core for many milliseconds while another is idle.
void leave_core(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

// The unclaimed chunks of one thread. Both bounds lie in one word, so a claim is valid whichever loop the claiming
// thread believed it was working on.
class alignas(kAlignment) Share {
 public:
  void assign(int64_t begin, int64_t end) { bounds_.store(begin << 32 | end, std::memory_order_release); }

  // The owner works from the front and others from the back, which keeps each one's chunks together.
  std::optional<int64_t> claim(bool from_front) {
    int64_t bounds = bounds_.load(std::memory_order_relaxed);
    while (true) {
      const int64_t begin = bounds >> 32;
      const int64_t end = bounds & 0xFFFFFFFF;
      if (begin >= end) return std::nullopt;
      const int64_t rest = from_front ? bounds + (int64_t{1} << 32) : bounds - 1;
      if (bounds_.compare_exchange_weak(bounds, rest, std::memory_order_acquire)) return from_front ? begin : end - 1;
    }
  }

 private:
  std::atomic<int64_t> bounds_{0};
};

class Team {
 public:
  explicit Team(int size) : size_(size) {}

  int size() const { return size_; }

  void run(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body) {
    body_ = &body;
    count_ = count;
    chunk_size_ = std::max(grain, ceil_div(count, size_ * kChunksPerThread));
    const int64_t chunks = ceil_div(count, chunk_size_);
    unfinished_.store(chunks, std::memory_order_relaxed);
    for (int thread = 0; thread < size_; ++thread) {
      shares_[thread].assign(ceil_div(chunks * thread, size_), ceil_div(chunks * (thread + 1), size_));
    }
    leaders_core_.store(sched_getcpu(), std::memory_order_relaxed);
    loops_.fetch_add(1, std::memory_order_release);
    work(0);
    wait_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; });
    if (failed_.load(std::memory_order_relaxed)) {
      failed_.store(false, std::memory_order_relaxed);
      std::rethrow_exception(failure_);
    }
  }

  void serve(int thread) {
    for (int64_t seen = 0;;) {
      leave_core(leaders_core_.load(std::memory_order_relaxed));
      wait_until([&] { return loops_.load(std::memory_order_relaxed) != seen; });
      seen = loops_.load(std::memory_order_acquire);
      if (seen == kDismissed) return;
      work(thread);
    }
  }

  void dismiss() { loops_.store(kDismissed, std::memory_order_release); }

 private:
  static constexpr int64_t kDismissed = -1;

  void work(int thread) {
    int64_t finished = 0;
    for (int turn = 0; turn < size_; ++turn) {
      Share& share = shares_[(thread + turn) % size_];
      while (const std::optional<int64_t> chunk = share.claim(turn == 0)) {
        try {
          (*body_)(*chunk * chunk_size_, std::min(count_, (*chunk + 1) * chunk_size_));
        } catch (...) {
          if (!failed_.exchange(true)) failure_ = std::current_exception();
        }
        ++finished;
      }
    }
    if (finished != 0) unfinished_.fetch_sub(finished, std::memory_order_release);
  }

  alignas(kAlignment) std::atomic<int64_t> loops_{0};
  std::atomic<int> leaders_core_{sched_getcpu()};
  const FunctionRef<void(int64_t, int64_t)>* body_ = nullptr;
  int64_t count_ = 0;
  int64_t chunk_size_ = 1;
  int size_;
  alignas(kAlignment) std::atomic<int64_t> unfinished_{0};
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;
  std::array<Share, kMaxThreads> shares_;
};

struct Membership {
  bool in_team = false;
  int index = 0;
  Team* leads = nullptr;  // Null while this thread may not start a loop.
};

thread_local Membership membership;

class ScopedMembership {
 public:
  explicit ScopedMembership(const Membership& inner) : outer_(std::exchange(membership, inner)) {}
  ~ScopedMembership() { membership = outer_; }
  ScopedMembership(const ScopedMembership&) = delete;
  ScopedMembership& operator=(const ScopedMembership&) = delete;

 private:
  Membership outer_;
};

}  // namespace

void with_threads(int threads, FunctionRef<void()> body) {
  if (threads <= 1 || membership.in_team) return body();
  Team team(std::min(threads, kMaxThreads));
  std::exception_ptr failure;
#pragma omp parallel num_threads(team.size())
  {
    const int thread = omp_get_thread_num();
    const ScopedMembership scope({.in_team = true, .index = thread, .leads = thread == 0 ? &team : nullptr});
    if (thread == 0) {
      try {
        body();
      } catch (...) {
        failure = std::current_exception();
      }
      team.dismiss();
    } else {
      team.serve(thread);
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void parallel_for(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  Team* team = membership.leads;
  if (team == nullptr || count < 2 * grain) return body(0, count);
  const ScopedMembership scope({.in_team = true});
  team->run(count, std::max<int64_t>(grain, 1), body);
}

int team_size() { return membership.leads != nullptr ? membership.leads->size() : 1; }
int thread_index() { return membership.index; }

}  // namespace infer
