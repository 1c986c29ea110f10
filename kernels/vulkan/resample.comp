#version 460
// Along one axis, picks elements of any type or blends floats, as a table says: Pad, Gather and Resize.

#include "bindings.glsl"

layout(local_size_x = kWorkgroup) in;

PARAMETERS(Resample);
OPTION(0, bool, kBlends);
OPERAND(1, data)
TABLE(2, Source, sources);  // [size, taps]
OPERAND(3, filler)

void main() {
  const int at = thread_index();
  if (at >= p.count) return;
  int outer = at;
  const int inner = split_off(outer, p.inner);
  const int position = split_off(outer, p.size);
  const int first = outer * p.input_size * p.inner.value + inner;
  if (kBlends) {
    float sum = 0;
    for (int tap = 0; tap < p.taps; ++tap) {
      const Source source = sources[position * p.taps + tap];
      if (source.weight != 0) sum += source.weight * data(first + source.position * p.inner.value);
    }
    store(at, sum);
  } else if (sources[position].position >= 0) {
    store_word(at, data_word(first + sources[position].position * p.inner.value));
  } else {
    store_word(at, filler_type == kAbsent ? 0 : filler_word(0));
  }
}
