// What only a device that can be watched, and made to fail, can show.

#include <doctest/doctest.h>

#include "layers/gemm.h"
#include "runtime/execute.h"
#include "tests/cuda/rig.h"
#include "tests/cuda_shim/device.h"
#include "tests/cuda_shim/threads.h"
#include "tests/support/errors.h"

namespace infer::test {
namespace {

// Puts the device's settings back afterwards, and checks that no memory is left on it.
struct Watched {
  ~Watched() {
    CHECK(device.free_bytes == before.free_bytes);
    device = before;
  }

  cuda::shim::Device& device = cuda::shim::device();
  const cuda::shim::Device before = device;
};

GraphBuilder projection(int64_t width) {
  GraphBuilder g;
  g.output(g.add(Gemm{}, {g.dynamic_input(g.random({1, width})), g.constant({width, width})}));
  g.graph.nodes.back().name = "projection";
  return g;
}

TEST_CASE_FIXTURE(Watched, "after its first, a run is one graph launch and allocates nothing") {
  const GraphBuilder g = residual_convolution();
  Compiled compiled(g);
  compiled.run(g.inputs);
  const cuda::shim::Device first = device;
  for (int run = 0; run < 3; ++run) CHECK(compiled.problem() == "");
  CHECK(device.graph_launches == first.graph_launches + 3);
  CHECK(device.direct_launches == first.direct_launches);
  CHECK(device.allocations == first.allocations);
}

TEST_CASE_FIXTURE(Watched, "for many runs the fastest recipe is taken, and for few the first") {
  const GraphBuilder g = residual_convolution();
  CHECK(Compiled(g).kernels().at(1) == "cudnn");
  device.convolution_microseconds = 5;
  CHECK(Compiled(g).kernels().at(1) == "patches+cublaslt");
  CHECK(Compiled(g, {.workload = Workload::kFewRuns}).kernels().at(1) == "cudnn");
}

TEST_CASE_FIXTURE(Watched, "a recipe that a library refuses gives way to the next") {
  device.refuses_epilogues = true;
  const GraphBuilder g = residual_convolution();
  for (const Workload workload : {Workload::kFewRuns, Workload::kManyRuns}) {
    Compiled compiled(g, {.workload = workload});
    CHECK(compiled.problem() == "");
    CHECK(compiled.kernels().at(1) == "cudnn+scale-shift");
  }
}

TEST_CASE("each narrow precision reaches both libraries") {
  for (const Precision precision : {Precision::kTf32, Precision::kFp16, Precision::kBf16}) {
    for (const GraphBuilder& g : {projection(64), residual_convolution()}) {
      CHECK(Compiled(g, {.precision = precision, .workload = Workload::kFewRuns}).problem() != "");
    }
  }
}

TEST_CASE_FIXTURE(Watched, "weights lie on the device once, for all shapes and executions, in the form that won") {
  constexpr int64_t kWeightBytes = 512 * 512 * sizeof(float);
  GraphBuilder g = projection(512);
  Compiled compiled(g, {.precision = Precision::kFp16});
  for (int64_t rows = 1; rows < 12; ++rows) compiled.run({g.random({rows, 512})});
  const std::unique_ptr<Execution> other = compiled.executable().start();
  std::vector<Value> outputs(1);
  run_on_values(*other, g.inputs, outputs, {});
  CHECK(before.free_bytes - device.free_bytes > kWeightBytes);
  CHECK(before.free_bytes - device.free_bytes < kWeightBytes * 5 / 4);
}

TEST_CASE_FIXTURE(Watched, "a vendor's error names the layer, and the session survives it") {
  const GraphBuilder g = projection(512);
  Compiled compiled(g);
  constexpr int64_t kLeft = 100'000;
  device.free_bytes = kLeft;
  CHECK_REFUSED(compiled.run(g.inputs),
                "\"projection\" (Gemm): CUDA could not allocate 1048576 bytes on the GPU: out of memory");
  device.free_bytes += before.free_bytes - kLeft;
  device.faults_in_products = true;
  CHECK_REFUSED(compiled.run(g.inputs), "\"projection\" (Gemm): CUDA could not finish its work");
  device.faults_in_products = false;
  CHECK(compiled.problem() == "");
}

TEST_CASE("the shim shows a missing barrier, and one that not all threads reach") {
  using namespace cuda::shim;
  for (const bool has_barrier : {true, false}) {
    std::array<bool, 64> written = {};
    bool all_seen = true;
    CHECK(run_grid(dim3(1), dim3(64), [&] {
      written[threadIdx.x] = true;
      has_barrier ? synchronize_block() : synchronize_warp();
      all_seen &= written[63 - threadIdx.x];
    }));
    CHECK(all_seen == has_barrier);
  }
  CHECK_FALSE(run_grid(dim3(1), dim3(64), [] {
    if (threadIdx.x > 0) synchronize_block();
  }));
}

}  // namespace
}  // namespace infer::test
