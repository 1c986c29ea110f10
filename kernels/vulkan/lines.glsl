// The frame of the shaders that combine the elements of a line. A team of threads shares each line.

layout(local_size_x = kWorkgroup) in;

OPTION(0, int, kTeam);
OPERAND(1, data)

struct Line {
  int index;
  int first;
  int size;  // 0 for the idle teams of the last workgroup, which must still reach every barrier.
};

int member() { return int(gl_LocalInvocationIndex % kTeam); }

Line own_line() {
  const int index = workgroup_index() * (kWorkgroup / kTeam) + int(gl_LocalInvocationIndex / kTeam);
  int outer = index;
  const int inner = split_off(outer, p.lines.inner);
  return Line(index, outer * p.lines.size * p.lines.inner.value + inner, index < p.lines.count ? p.lines.size : 0);
}

// Visits the places of this thread's share of a line.
#define FOR_EACH(at, line)                                                        \
  for (int i = member(), at = line.first + i * p.lines.inner.value; i < line.size; \
       i += kTeam, at += kTeam * p.lines.inner.value)

float combine(int function, float a, float b) {
  if (function == kMaxOfNumbers) return is_nan(b) ? a : max(a, b);
  return function == kMin ? smaller(a, b) : function == kMax ? larger(a, b) : a + b;
}

shared float shares[kWorkgroup];

float combine_in_team(int function, float share) {
  if (kTeam == 1) return share;
  const int self = int(gl_LocalInvocationIndex);
  shares[self] = share;
  barrier();
  for (int reach = kTeam / 2; reach > 0; reach /= 2) {
    if (member() < reach) shares[self] = combine(function, shares[self], shares[self + reach]);
    barrier();
  }
  const float whole = shares[self - member()];
  barrier();
  return whole;
}

float maximum_of(Line line) {
  float largest = -INFINITY;
  FOR_EACH(at, line) largest = larger(largest, data(at));
  return combine_in_team(kMax, largest);
}
