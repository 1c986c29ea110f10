#version 460

#include "bindings.glsl"
#include "depthwise.glsl"
