#include "kernels/cpu/integer_results.h"

#include "kernels/cpu/lookup.h"
#include "kernels/cpu/simd_levels.h"
#include "kernels/cpu/simd_math.h"

HWY_BEFORE_NAMESPACE();
namespace infer::cpu {
namespace {

template <class T>
HWY_INLINE T* corner(T* start, int64_t pitch, const SumBlock& block) {
  return start + block.first_row * pitch + block.first_channel;
}

// Calls `body(scaled sum, row, channel, count)`, column by column so that a channel's parameters stay in registers.
template <class Body>
HWY_INLINE void for_each_scaled(const IntegerResults& results, const SumBlock block, const Body& body) {
  const int32_t* offsets = results.offsets + block.first_channel;
  const float* scales = results.scales + block.first_channel;
  const float* biases = results.biases + block.first_channel;
  for_each_vector(block.channels, [&](int64_t channel, int64_t count) INFER_INLINE {
    const Ints offset = load(offsets + channel);
    const Floats scale = load(scales + channel);
    const Floats bias = load(biases + channel);
    for (int64_t row = 0; row < block.rows; ++row) {
      body(to_floats(load(block.sums + row * block.pitch + channel) + offset) * scale + bias, row, channel, count);
    }
  });
}

void write_integers(const IntegerResults& results, const SumBlock& block) {
  int32_t* y = corner(reinterpret_cast<int32_t*>(results.y), results.pitch, block);
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector(block.channels, [&](int64_t channel, int64_t count) INFER_INLINE {
      const Ints sum =
          load(block.sums + row * block.pitch + channel) + load(results.offsets + block.first_channel + channel);
      store_first(sum, IntTag(), y + row * results.pitch + channel, count);
    });
  }
}

void write_floats(const IntegerResults& results, const SumBlock& block) {
  const int64_t pitch = results.pitch;
  float* y = corner(reinterpret_cast<float*>(results.y), pitch, block);
  const int64_t residual_pitch = results.residual_pitch;
  const auto* residual = reinterpret_cast<const float*>(results.residual);
  if (residual != nullptr) residual = corner(residual, residual_pitch, block);
  // Unfused, since these floats may be quantised again.
  visit_activation<Fma::kUnfused>(results.activation, [&](auto activate) {
    for_each_scaled(results, block, [=](Floats real, int64_t row, int64_t channel, int64_t count) INFER_INLINE {
      if (residual != nullptr) real += load(residual + row * residual_pitch + channel, count);
      store(activate(real), y + row * pitch + channel, count);
    });
  });
}

void write_levels(const IntegerResults& results, const SumBlock& block, uint8_t* y) {
  const int64_t pitch = results.pitch;
  const StepWriter write(results.output, results.low, results.high);
  if (results.activation.is_none()) {
    for_each_scaled(results, block, [=](Floats steps, int64_t row, int64_t channel, int64_t count) INFER_INLINE {
      write(steps, y + row * pitch + channel, count);
    });
    return;
  }
  const float scale = results.output.scale;
  visit_activation<Fma::kUnfused>(results.activation, [&](auto activate) {
    for_each_scaled(results, block, [=](Floats real, int64_t row, int64_t channel, int64_t count) INFER_INLINE {
      write(activate(real) / splat(scale), y + row * pitch + channel, count);
    });
  });
}

// Adds the residual to a result's steps from its zero point, and writes the sum's level.
class ResidualAdder {
 public:
  HWY_INLINE ResidualAdder(const IntegerResults& results, const SumBlock& block, uint8_t* y)
      : read_(results.sum->b),
        write_(results.sum->output, results.sum->low, results.sum->high),
        own_factor_(splat(results.sum->a_factor())),
        other_factor_(splat(results.sum->b_factor())),
        residual_(corner(reinterpret_cast<const uint8_t*>(results.residual), results.residual_pitch, block)),
        residual_pitch_(results.residual_pitch),
        y_(y),
        pitch_(results.pitch) {}

  HWY_INLINE void operator()(Floats steps, int64_t row, int64_t channel, int64_t count) const {
    const Floats other = read_(residual_ + row * residual_pitch_ + channel, count);
    write_(steps * own_factor_ + other * other_factor_, y_ + row * pitch_ + channel, count);
  }

 private:
  StepReader read_;
  StepWriter write_;
  Floats own_factor_;
  Floats other_factor_;
  const uint8_t* residual_;
  int64_t residual_pitch_;
  uint8_t* y_;
  int64_t pitch_;
};

void write_sums_with_residual(const IntegerResults& results, const SumBlock& block, uint8_t* y) {
  const StepWriter levels(results.output, results.low, results.high);
  const ResidualAdder add(results, block, y);
  for_each_scaled(results, block, [=](Floats steps, int64_t row, int64_t channel, int64_t count) INFER_INLINE {
    add(levels.rounded(steps), row, channel, count);
  });
}

void add_residual_in_place(const IntegerResults& results, const SumBlock& block, uint8_t* y) {
  const StepReader read(results.sum->a);
  const ResidualAdder add(results, block, y);
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector(block.channels, [&](int64_t channel, int64_t count) INFER_INLINE {
      add(read(y + row * results.pitch + channel, count), row, channel, count);
    });
  }
}

}  // namespace

template <Isa kTarget>
void FinishSumsKernel<kTarget>::run(const IntegerResults& results, const SumBlock& block) {
  if (results.dtype == DType::kInt32) return write_integers(results, block);
  if (results.dtype == DType::kFloat32) return write_floats(results, block);
  uint8_t* y = corner(reinterpret_cast<uint8_t*>(results.y), results.pitch, block);
  if (results.sum != nullptr && results.table == nullptr && results.activation.is_none() &&
      results.sum->a.zero_point == results.output.zero_point) {
    return write_sums_with_residual(results, block, y);
  }
  write_levels(results, block, y);
  for (int64_t row = 0; results.table != nullptr && row < block.rows; ++row) {
    LookupKernel<kIsa>::run(results.table, y + row * results.pitch, y + row * results.pitch, block.channels);
  }
  if (results.sum != nullptr) add_residual_in_place(results, block, y);
}

template struct FinishSumsKernel<kIsa>;

}  // namespace infer::cpu
HWY_AFTER_NAMESPACE();
