#include "layers/block_quantized.h"

#include <algorithm>
#include <array>

#include "backends/cpu/lower/convolution_plan.h"
#include "backends/cpu/rules.h"
#include "core/parallel.h"
#include "kernels/cpu/nbits.h"

namespace infer::cpu {
namespace {

/// The constants of a MatMulNBits, in panels.
class PackedNBits {
 public:
  explicit PackedNBits(const Lowering& lowering) : width_(nbits_panel_width(lowering.target.isa)) {
    const auto& layer = lowering.layer<MatMulNBits>();
    format_ = {layer.depth, layer.blocks(), layer.block_size, layer.bits};
    const int64_t panels = ceil_div(layer.columns, width_);
    const Tensor* zero_points = lowering.constant(MatMulNBits::kZeroPoints);
    words_ = Tensor(DType::kInt32, {panels, format_.words(), width_});
    scales_ = zeros(DType::kFloat32, {panels, format_.blocks, width_});
    zero_points_ = zeros(DType::kFloat32, {zero_points != nullptr ? panels : 0, format_.blocks, width_});
    bias_.resize(panels * width_);
    if (const Tensor* bias = lowering.constant(MatMulNBits::kBias)) {
      read_elements<float>(*bias, 0, std::span(bias_).first(layer.columns));
    }
    groups_ = layer.read_groups(lowering.constant(MatMulNBits::kGroups));
    if (groups_ == layer.read_groups(nullptr)) groups_ = std::vector<int64_t>();

    const auto pack = select<NBitsPackKernel>(lowering.target.isa);
    parallel_for(panels, grain_for(format_.words() * width_), [&](int64_t begin, int64_t end) {
      std::vector<float> line(format_.blocks);
      for (int64_t panel = begin; panel < end; ++panel) {
        const int64_t first = panel * width_;
        const int64_t columns = std::min(width_, layer.columns - first);
        pack(format_, lowering.constant(MatMulNBits::kWeights)->bytes() + first * format_.words() * 4, columns,
             &words_.values<int32_t>()[first * format_.words()]);
        for (int64_t lane = 0; lane < columns; ++lane) {
          const auto place = [&](std::span<float> to) {
            for (int64_t block = 0; block < format_.blocks; ++block)
              to[first * format_.blocks + block * width_ + lane] = line[block];
          };
          read_elements<float>(*lowering.constant(MatMulNBits::kScales), (first + lane) * format_.blocks, line);
          place(scales_.values<float>());
          if (zero_points == nullptr) continue;
          layer.read_zero_points(zero_points, first + lane, line);
          place(zero_points_.values<float>());
        }
      }
    });
  }

  const NBitsFormat& format() const { return format_; }
  int64_t width() const { return width_; }
  bool has_groups() const { return !groups_.empty(); }
  /// The panel that starts at this column.
  NBitsPanel panel(int64_t column) const {
    return {&words_.values<int32_t>()[column * format_.words()], &scales_.values<float>()[column * format_.blocks],
            zero_points_.size() > 0 ? &zero_points_.values<float>()[column * format_.blocks] : nullptr, &bias_[column],
            has_groups() ? groups_.data() : nullptr};
  }

 private:
  int64_t width_;
  NBitsFormat format_{};
  Tensor words_;
  Tensor scales_;
  Tensor zero_points_;
  std::vector<float> bias_;
  std::vector<int64_t> groups_;
};

void plan_mat_mul_n_bits(Planner& planner, const std::shared_ptr<const PackedNBits>& packed,
                         const Activation& activation) {
  const Target& target = planner.target();
  const NBitsFormat& format = packed->format();
  const Order order = row_major(planner.facts().rank(MatMulNBits::kA));
  const View a = planner.input_rows(MatMulNBits::kA, order);
  const View residual = residual_rows(planner, MatMulNBits::kResidual, order);
  const View y = planner.output_rows(0, order);
  const int64_t columns = y.shape.back();
  const int64_t rows = y.size() / columns;
  const int64_t panels = ceil_div(columns, packed->width());
  const int64_t row_block = std::min(kNBitsRowBlock, round_up(ceil_div(rows, ceil_div(rows, kNBitsRowBlock)), 6));
  const NBitsProduct shared = {.format = format,
                               .prepared = rows <= kNBitsFewRows && !packed->has_groups(),
                               .a_pitch = a.row_pitch(order).value(),
                               .residual_pitch = residual.buffer < 0 ? 0 : residual.row_pitch(order).value(),
                               .y_pitch = y.row_pitch(order).value(),
                               .activation = activation};
  const View prepared = shared.prepared ? planner.scratch(DType::kFloat32, {rows, format.prepared_size()}) : View();
  const View scratch = planner.scratch(DType::kFloat32, {target.threads, kNBitsChunk + row_block * packed->width()});
  const int64_t grain = grain_for(std::min(rows, row_block) * format.depth * packed->width() / 4);
  const auto prepare = select<NBitsPrepareKernel>(target.isa);
  const auto multiply = select<NBitsProductKernel>(target.isa);
  planner.step(shared.prepared ? "nbits_gemv" : "nbits_gemm", [=](const Memory& memory) {
    for (int64_t row = 0; shared.prepared && row < rows; ++row) {
      prepare(shared.format, memory.at<float>(a) + row * shared.a_pitch,
              memory.at<float>(prepared) + row * prepared.shape[1]);
    }
    parallel_for(ceil_div(rows, row_block) * panels, grain, [&](int64_t begin, int64_t end) {
      NBitsProduct product = shared;
      if (shared.prepared) product.a_pitch = prepared.shape[1];
      for (int64_t item = begin; item < end; ++item) {
        const int64_t row = item / panels * row_block;
        const int64_t column = item % panels * packed->width();
        product.panel = packed->panel(column);
        product.rows = std::min(row_block, rows - row);
        product.columns = std::min(packed->width(), columns - column);
        product.a = memory.at<float>(shared.prepared ? prepared : a) + row * product.a_pitch;
        if (residual.buffer >= 0) product.residual = memory.at<float>(residual) + row * product.residual_pitch + column;
        product.y = memory.at<float>(y) + row * product.y_pitch + column;
        multiply(product, memory.at<float>(scratch) + thread_index() * scratch.shape[1]);
      }
    });
  });
}

bool constant_or_omitted(const Lowering& lowering, std::initializer_list<size_t> inputs) {
  return std::ranges::all_of(
      inputs, [&](size_t input) { return !lowering.node.has_input(input) || lowering.constant(input) != nullptr; });
}

Kernel lower_mat_mul_n_bits(const Lowering& lowering) {
  using enum MatMulNBits::Input;
  if (lowering.dtype(kA) != DType::kFloat32 ||
      !constant_or_omitted(lowering, {kWeights, kScales, kZeroPoints, kGroups, kBias})) {
    return {};
  }
  return [packed = std::make_shared<const PackedNBits>(lowering),
          layer = lowering.layer<MatMulNBits>()](Planner& planner) {
    Shape product = planner.shape(kA);
    product.back() = layer.columns;
    if (product != planner.output_shape(0)) return false;  // The residual stretches it.
    plan_mat_mul_n_bits(planner, packed, layer.activation);
    return true;
  };
}

/// An embedding table [entries, width] of integers, in blocks along its rows. It is read where it lies in the model.
struct QuantizedTable {
  Tensor data;
  Tensor zero_points;  ///< Optional.
  int bits;
  int64_t width;
  int64_t block_size;

  void dequantize(int64_t entry, const float* scales, float* y) const {
    const int64_t blocks = ceil_div(width, block_size);
    const bool in_bytes = data.dtype() == DType::kUint8;
    const int sign = data.dtype() == DType::kInt4 ? 8 : 0;  // Flipping it adds 8 to weights and zero points alike.
    for (int64_t block = 0; block < blocks; ++block) {
      int zero = in_bytes ? 1 << (bits - 1) : 0;
      if (zero_points.defined()) {
        zero = unpack_bits(zero_points.bytes(), entry * (in_bytes ? round_up(blocks, 8 / bits) : blocks) + block, bits);
      }
      const float scale = scales[entry * blocks + block];
      for (int64_t i = block * block_size; i < std::min(width, (block + 1) * block_size); ++i) {
        y[i] = static_cast<float>((unpack_bits(data.bytes(), entry * width + i, bits) ^ sign) - (zero ^ sign)) * scale;
      }
    }
  }
};

bool plan_gather(Planner& planner, const QuantizedTable& table) {
  const int64_t entries = table.data.shape()[0];
  if (planner.shape(GatherBlockQuantized::kScales)[0] != entries) return false;
  const View indices =
      planner.input(GatherBlockQuantized::kIndices, row_major(planner.facts().rank(GatherBlockQuantized::kIndices)));
  const View scales = planner.input(GatherBlockQuantized::kScales, row_major(2));
  const View y = planner.output(0, row_major(indices.rank() + 1));
  planner.step("gather_nbits", [=, count = indices.size()](const Memory& memory) {
    parallel_for(count, grain_for(8 * table.width), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t index =
            indices.dtype == DType::kInt32 ? memory.at<int32_t>(indices)[i] : memory.at<int64_t>(indices)[i];
        float* row = memory.at<float>(y) + i * table.width;
        if (index >= -entries && index < entries) {
          table.dequantize(index < 0 ? index + entries : index, memory.at<float>(scales), row);
        } else {
          std::fill_n(row, table.width, 0.0F);
        }
      }
    });
  });
  return true;
}

Kernel lower_gather(const Lowering& lowering) {
  using enum GatherBlockQuantized::Input;
  const auto& layer = lowering.layer<GatherBlockQuantized>();
  if (lowering.dtype(kScales) != DType::kFloat32 || !constant_or_omitted(lowering, {kData, kZeroPoints})) return {};
  if (lowering.dtype(kIndices) != DType::kInt32 && lowering.dtype(kIndices) != DType::kInt64) return {};
  const Tensor& data = *lowering.constant(kData);
  const bool in_bytes = data.dtype() == DType::kUint8;
  if (!in_bytes && data.dtype() != DType::kUint4 && data.dtype() != DType::kInt4) return {};
  if (data.rank() != 2 || layer.gather_axis % 2 != 0 || layer.quantize_axis % 2 == 0 || layer.block_size == 0)
    return {};
  const Tensor* zero_points = lowering.constant(kZeroPoints);
  const QuantizedTable table = {data, zero_points != nullptr ? *zero_points : Tensor(), in_bytes ? layer.bits : 4,
                                layer.table_shape(data.dtype(), data.shape())[1], layer.block_size};
  return [table](Planner& planner) { return plan_gather(planner, table); };
}

constexpr auto kRules = std::to_array<KernelRule>({
    {GatherBlockQuantized::kType, lower_gather},
    {MatMulNBits::kType, lower_mat_mul_n_bits},
});

}  // namespace

KernelRules block_quantized_kernels() { return kRules; }

}  // namespace infer::cpu
