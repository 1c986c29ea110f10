// A new thread often starts on its parent's core. There, the milliseconds that GNU OpenMP spins at a barrier only keep
// the awaited thread from running. Its one setting for that is read by a constructor, which this one comes before,
// since the program links it statically.

#include <cstdlib>

namespace {

__attribute__((constructor(101))) void shorten_spinning() {
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) setenv("GOMP_SPINCOUNT", "5000", 0);
}

}  // namespace
