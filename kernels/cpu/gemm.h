#pragma once

#include <cstddef>

#include "kernels/cpu/float_results.h"
#include "kernels/cpu/product.h"

namespace infer::cpu {

/// The float32 product, on the threads that are free: all of the team's, or one inside a parallel_for.
template <Isa>
struct GemmKernel {
  static void run(const Product& product, const float* a, const std::byte* packed, const FloatResults& results);
};

/// A matrix times one packed panel of up to panel_width() columns, on the calling thread.
struct PanelProduct {
  const float* a;
  int64_t pitch;
  int64_t rows;
  int64_t depth;
  const float* panel;  ///< [depth][columns, rounded up to whole vectors]
  int64_t columns;
  bool prefetch;  ///< Whether to fetch what follows the panel meanwhile.
};

template <Isa>
struct GemmPanelKernel {
  static void run(const PanelProduct& product, const FloatResults& results);
};

/// Packs float32 weights of any alignment, each column times its scale if there are scales. Threaded like GemmKernel.
template <Isa>
struct PackKernel {
  static void run(const WeightLayout& layout, const std::byte* weights, const float* scales, std::byte* packed);
};

}  // namespace infer::cpu
