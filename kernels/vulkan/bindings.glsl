// How every shader declares what it reads, writes its result and finds its share of the work.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_8bit_storage : require

#include "parameters.h"

#define PARAMETERS(Type) layout(binding = kBindings, scalar) uniform Parameters { Type p; }

// A constant of the pipeline, which the driver folds into the code.
#define OPTION(index, Type, name) layout(constant_id = kFirstOption + index) const Type name = Type(1)

#define TABLE(index, Type, name) layout(binding = index, scalar) readonly buffer name##_block { Type name[]; }

// A tensor of any type. name(at) is an element as a float, and name_word(at) as an integer or a float's bits.
#define OPERAND(index, name)                                                                                  \
  layout(constant_id = index) const int name##_type = kAbsent;                                                \
  TABLE(index, int, name##_words);                                                                            \
  TABLE(index, uint8_t, name##_bytes);                                                                        \
  int name##_word(int at) {                                                                                   \
    if (name##_type < kInt8) return name##_words[at];                                                         \
    const int bits = int(uint(name##_bytes[at]));                                                             \
    return name##_type == kInt8 ? bitfieldExtract(bits, 0, 8) : bits;                                         \
  }                                                                                                           \
  float name(int at) { return name##_type == kFloat32 ? intBitsToFloat(name##_word(at)) : name##_word(at); }

layout(constant_id = 0) const int result_type = kAbsent;
layout(binding = 0, scalar) writeonly buffer ResultWords { int result_words[]; };
layout(binding = 0, scalar) writeonly buffer ResultBytes { uint8_t result_bytes[]; };

void store_word(int at, int word) {
  if (result_type < kInt8) {
    result_words[at] = word;
  } else {
    result_bytes[at] = uint8_t(uint(word));
  }
}

void store(int at, float value) { store_word(at, result_type == kFloat32 ? floatBitsToInt(value) : int(value)); }

// A grid has a second dimension only because one may be limited to 65535 workgroups. It can be a little too large.
int workgroup_index() { return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
int thread_index() { return workgroup_index() * kWorkgroup + int(gl_LocalInvocationIndex); }

int quotient(int number, Divisor divisor) {
  uint high, low;
  umulExtended(uint(number), uint(divisor.multiplier), high, low);
  return int((high + uint(number)) >> divisor.shift);
}

// Takes the innermost coordinate off a flat index.
int split_off(inout int index, Divisor size) {
  const int rest = quotient(index, size);
  const int coordinate = index - rest * size.value;
  index = rest;
  return coordinate;
}
