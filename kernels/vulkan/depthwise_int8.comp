#version 460
#define INTEGER

#include "bindings.glsl"
#include "depthwise.glsl"
