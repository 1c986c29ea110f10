#include "backends/cpu/lower/map_loop.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "core/parallel.h"

namespace infer::cpu {
namespace {

constexpr int64_t kBlockElements = 8192;
// Rows shorter than this leave most of a vector idle, and are joined into rows of up to kJoinedElements.
constexpr int64_t kShortRow = 12;
constexpr int64_t kJoinedElements = 512;

bool covers(const View& view, const Shape& shape) {
  if (view.shape != shape) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && view.strides[axis] == 0) return false;
  }
  return true;
}

// A constant's order is an accident of its file, while another input's is what the layers around prefer.
Order choose_order(Planner& planner, std::initializer_list<size_t> inputs) {
  const Shape& shape = planner.output_shape(0);
  for (const size_t index : inputs) {
    if (planner.facts().contents(index) != nullptr) continue;
    if (const View view = planner.input(index); covers(view, shape)) return view.order();
  }
  return row_major(rank_of(shape));
}

View broadcast_input(Planner& planner, size_t index, const Order& order) {
  const Shape& shape = planner.output_shape(0);
  View view = planner.input(index).broadcast_to(shape);
  const auto inner = std::find_if(order.rbegin(), order.rend(), [&](int axis) { return shape[axis] > 1; });
  if (inner == order.rend() || view.strides[*inner] == 0 || view.strides[*inner] == 1) return view;
  const int missing = rank_of(shape) - rank_of(planner.shape(index));
  Order own;
  for (const int axis : order) {
    if (axis >= missing) own.push_back(axis - missing);
  }
  return planner.input(index, own).broadcast_to(shape);
}

template <int kSize>
void spell_out(const MapInput& input, int64_t rows, int64_t columns, std::byte* to) {
  const MapInput from = input;
  for (int64_t column = 0; column < columns; ++column) {
    const std::byte* source = from.data + column * from.step * kSize;
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(to + (row * columns + column) * kSize, source + row * from.pitch, kSize);
    }
  }
}

void spell_out(const MapInput& input, int size, int64_t rows, int64_t columns, std::byte* to) {
  switch (size) {
    case 1: return spell_out<1>(input, rows, columns, to);
    case 2: return spell_out<2>(input, rows, columns, to);
    case 4: return spell_out<4>(input, rows, columns, to);
    default: return spell_out<8>(input, rows, columns, to);
  }
}

}  // namespace

MapLoop::MapLoop(Planner& planner, std::initializer_list<size_t> inputs) : input_count_(inputs.size()) {
  const Order order = choose_order(planner, inputs);
  std::array<View, kOutput + 1> views;
  std::ranges::transform(inputs, views.begin(), [&](size_t index) { return broadcast_input(planner, index, order); });
  // A place in a Concat saves a copy, but is not worth giving up the joining of short rows.
  const bool long_rows = !order.empty() && planner.output_shape(0)[order.back()] >= kShortRow;
  views[kOutput] = long_rows ? planner.output_rows(0, order) : planner.output(0, order);
  size_ = views[kOutput].size();
  merge_axes(views, order);
  for (size_t i = 0; i < views.size(); ++i) places_[i] = {views[i].buffer, views[i].offset, views[i].dtype};
}

void MapLoop::merge_axes(const std::array<View, kOutput + 1>& views, const Order& order) {
  for (auto position = order.rbegin(); position != order.rend(); ++position) {
    Axis axis = {views[kOutput].shape[*position]};
    if (axis.size == 1) continue;
    bool continues = !axes_.empty();
    for (size_t i = 0; i < views.size(); ++i) {
      if (i < input_count_ || i == kOutput) axis.strides[i] = views[i].strides[*position] * views[i].element_size();
      continues = continues && axis.strides[i] == axes_.back().strides[i] * axes_.back().size;
    }
    if (continues) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.size() < 2) axes_.resize(2);
}

void MapLoop::run(const Memory& memory, FunctionRef<void(MapBlock&)> body) const {
  // Threads part at multiples of a cache line, which keeps their vectors aligned.
  constexpr int64_t kUnit = kAlignment;
  parallel_for(ceil_div(size_, kUnit), grain_for(kUnit), [&](int64_t begin, int64_t end) {
    run_range(memory, begin * kUnit, std::min(end * kUnit, size_), body);
  });
}

void MapLoop::run_range(const Memory& memory, int64_t begin, int64_t end, FunctionRef<void(MapBlock&)> body) const {
  const Axis& columns = axes_[0];
  const Axis& rows = axes_[1];
  const bool joins =
      columns.size < kShortRow && rows.strides[kOutput] == columns.strides[kOutput] * columns.size && rows.size > 4;
  while (begin < end) {
    Offsets offsets = {};
    int64_t rest = begin;
    for (auto axis = axes_.begin(); rest != 0; rest /= axis->size, ++axis) {
      for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += rest % axis->size * axis->strides[i];
    }
    MapBlock block;
    const int64_t allowed = std::min(end - begin, kBlockElements);
    block.columns = std::min(columns.size - begin % columns.size, allowed);
    if (block.columns == columns.size) {
      block.rows = std::min(rows.size - begin / columns.size % rows.size, allowed / columns.size);
    }
    for (size_t i = 0; i < input_count_; ++i) {
      block.inputs[i] = {memory.at<std::byte>(places_[i]) + offsets[i], rows.strides[i], columns.strides[i] != 0};
    }
    block.output = memory.at<std::byte>(places_[kOutput]) + offsets[kOutput];
    block.output_pitch = rows.strides[kOutput];
    begin += block.rows * block.columns;
    joins&& block.rows > 1 ? join_rows(block, body) : body(block);
  }
}

void MapLoop::join_rows(const MapBlock& block, FunctionRef<void(MapBlock&)> body) const {
  alignas(kAlignment) std::array<std::array<std::byte, kJoinedElements * sizeof(int64_t)>, kOutput> buffers;
  const int64_t most = kJoinedElements / block.columns;
  for (int64_t first = 0; first < block.rows; first += most) {
    const int64_t count = std::min(most, block.rows - first);
    MapBlock joined = {.columns = count * block.columns, .output = block.output_row<std::byte>(first)};
    for (size_t i = 0; i < input_count_; ++i) {
      MapInput& input = joined.inputs[i] = block.inputs[i];
      input.data += first * input.pitch;
      if (input.pitch == axes_[0].strides[i] * block.columns) continue;
      // A row that repeats is still there from the last turn.
      if (input.pitch != 0 || first == 0) {
        spell_out(input, places_[i].element_size(), count, block.columns, buffers[i].data());
      }
      input = {.data = buffers[i].data(), .step = 1};
    }
    body(joined);
  }
}

}  // namespace infer::cpu
