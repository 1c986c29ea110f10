#version 460
#define INTEGER

#include "bindings.glsl"
#include "sum_parts.glsl"
