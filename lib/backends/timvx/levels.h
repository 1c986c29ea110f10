#pragma once

#include "backends/timvx/network.h"
#include "layers/movement.h"

// Operations on the levels of an operand, whatever they stand for.
namespace infer::timvx {

/// level * slope + offset, in memory of its own.
Operand along_line(Network& network, const Operand& x, double slope, double offset, const Quantization& meaning);
/// The same levels under another meaning.
Operand relabel(Network& network, const Operand& x, const Quantization& meaning);
/// The same real numbers, rounded if `meaning` has 8 bits.
Operand convert(Network& network, const Operand& x, const Quantization& meaning);
Operand clamp(Network& network, const Operand& x, int32_t low, int32_t high);
Operand look_up(Network& network, const Operand& x, const std::vector<int32_t>& table, const Quantization& meaning);
/// level * multipliers[c] + offsets[c], along an axis.
Operand scale_shift(Network& network, const Operand& x, int axis, const std::vector<float>& multipliers,
                    const std::vector<float>& offsets, const Quantization& meaning);

Operand reshape(Network& network, const Operand& x, const Shape& shape);
Operand transpose(Network& network, const Operand& x, const std::vector<int>& order);
Operand slice(Network& network, const Operand& x, int axis, const AxisRange& range);
/// Under the meaning of the first part.
Operand concatenate(Network& network, std::vector<Operand> parts, int axis);

}  // namespace infer::timvx
