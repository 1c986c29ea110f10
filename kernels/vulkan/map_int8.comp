#version 460
// Elementwise functions to or from 8-bit levels.

#include "bindings.glsl"
#include "functions.glsl"
#include "levels.glsl"
#include "walk.glsl"

OPTION(1, int, kFunction);

void compute(ivec4 at) {
  const int low = lowest_level(result_type);
  switch (kFunction) {
    case kQuantize: store_word(at.x, quantize(Levels(b(at.z), c_word(at.w), low, low + 255), a(at.y))); break;
    case kDequantize: store(at.x, float(a_word(at.y) - c_word(at.w)) * b(at.z)); break;
    case kLookUp: store_word(at.x, b_word(at.z + a_word(at.y) - lowest_level(a_type))); break;
    case kAddLevels: store_word(at.x, add_levels(p.levels, a_word(at.y), b_word(at.z))); break;
    case kMulLevels: store_word(at.x, multiply_levels(p.levels, a_word(at.y), b_word(at.z))); break;
  }
}
