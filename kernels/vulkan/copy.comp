#version 460
// Moves elements of any type, bit for bit.

#include "bindings.glsl"
#include "walk.glsl"

void compute(ivec4 at) { store_word(at.x, a_word(at.y)); }
