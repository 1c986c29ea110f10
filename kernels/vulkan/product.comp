#version 460

#include "bindings.glsl"
#include "product.glsl"
