#version 460
// Softmax of floats, or its logarithm.

#include "bindings.glsl"
#include "functions.glsl"

PARAMETERS(Exponentials);
#include "lines.glsl"

OPTION(1, bool, kIsLogarithm);
OPTION(2, bool, kNanToZero);

void main() {
  const Line line = own_line();
  const float largest = maximum_of(line);
  float sum = 0;
  FOR_EACH(at, line) sum += exp(data(at) - largest);
  sum = combine_in_team(kAdd, sum);
  const bool finite = (floatBitsToUint(largest) & 0x7F800000u) != 0x7F800000u;
  FOR_EACH(at, line) {
    const float below = data(at) - largest;
    store(at, !finite ? (kNanToZero ? 0 : NAN) : kIsLogarithm ? below - log_one_plus(sum - 1) : exp(below) / sum);
  }
}
