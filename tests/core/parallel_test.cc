#include "core/parallel.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <vector>

#include "core/fail.h"
#include "tests/support/errors.h"

namespace infer::test {

TEST_CASE("parallel_for visits each index once, loop after loop, with more threads than cores") {
  constexpr int kLoops = 2000;
  std::vector<int> visits(97);
  with_threads(5, [&] {
    CHECK(team_size() == 5);
    for (int loop = 0; loop < kLoops; ++loop) {
      parallel_for(std::ssize(visits), 1 + loop % 7, [&](int64_t begin, int64_t end) {
        parallel_for(end - begin, 1, [&](int64_t first, int64_t last) {
          for (int64_t index = first; index < last; ++index) ++visits[begin + index];
        });
      });
    }
  });
  CHECK(std::ranges::count(visits, kLoops) == std::ssize(visits));
}

TEST_CASE("an error in any thread reaches the caller") {
  const auto refuse_last = [](int64_t, int64_t end) { require(end != 100, "the last chunk"); };
  CHECK_REFUSED(with_threads(3, [&] { parallel_for(100, 1, refuse_last); }), "the last chunk");
}

}  // namespace infer::test
