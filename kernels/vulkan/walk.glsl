// The frame of the elementwise shaders: a thread for each element of a broadcast, of up to three operands.

layout(local_size_x = kWorkgroup) in;

PARAMETERS(Elementwise);
OPTION(0, int, kAxes);
OPERAND(1, a)
OPERAND(2, b)
OPERAND(3, c)

// Takes the element's places in the result, a, b and c.
void compute(ivec4 at);

void main() {
  int index = thread_index();
  if (index >= p.walk.count) return;
  ivec4 at = p.walk.first;
  [[unroll]] for (int axis = 0; axis < kAxes - 1; ++axis) {
    at += split_off(index, p.walk.sizes[axis]) * p.walk.strides[axis];
  }
  compute(at + index * p.walk.strides[kAxes - 1]);
}
