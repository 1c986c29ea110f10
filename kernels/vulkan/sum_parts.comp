#version 460

#include "bindings.glsl"
#include "sum_parts.glsl"
