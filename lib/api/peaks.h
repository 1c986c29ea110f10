#pragma once

#include "infer/options.h"

namespace infer {

/// What the processor can do in a second.
struct Peaks {
  double float_operations = 0;
  double int8_operations = 0;
  double bytes = 0;  ///< Read from main memory.
};

/// Measures them on the threads and the instruction set of `options`, which takes about a tenth of a second.
Peaks measure_peaks(const SessionOptions& options);

}  // namespace infer
