#include "layers/bit_packing.h"

#include <bit>

#include "layers/shape_input.h"

namespace infer {
namespace {

void require_word_type(DType dtype) {
  require(dtype == DType::kUint8 || dtype == DType::kUint32, "words must be uint8 or uint32, not {}", dtype);
}

// Where the codes and bits of each line along the axis lie. Words are little-endian, so a bit is found by its byte.
struct Lines {
  AxisSplit codes;
  int64_t words;
  int word_bits;

  int64_t count() const { return codes.length == 0 ? 0 : codes.outer * codes.inner; }
  int64_t element(int64_t line, int64_t position, int64_t length) const {
    return (line / codes.inner * length + position) * codes.inner + line % codes.inner;
  }
  int64_t code(int64_t line, int64_t position) const { return element(line, position, codes.length); }
  int64_t byte(int64_t line, int64_t bit) const {
    return (element(line, bit / word_bits, words) * word_bits + bit % word_bits) / 8;
  }
};

Lines lines_of(const Tensor& codes, const Tensor& words, const CodePacking& packing) {
  const int axis = normalize_axis(packing.axis, codes.rank());
  return {split_at(codes.shape(), axis), words.shape()[axis], bits(words.dtype())};
}

}  // namespace

int CodePacking::group_bits() const {
  require(radix >= 2 && radix <= 256, "the radix must be from 2 to 256, but is {}", radix);
  require(group_size > 0, "the group size must be positive, but is {}", group_size);
  int64_t values = 1;
  for (int64_t digit = 0; digit < group_size; ++digit) {
    require(!__builtin_mul_overflow(values, radix, &values), "{} digits in base {} exceed 63 bits", group_size, radix);
  }
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(values - 1)));
}

int64_t CodePacking::words_for(int64_t codes, DType word_type) const {
  const int width = group_bits();
  if (codes == kUnknown || codes == 0) return codes;
  return (multiply_sizes((codes - 1) / group_size + 1, width) - 1) / bits(word_type) + 1;
}

void CodePacking::describe(Params& params) const {
  params.add("radix", radix);
  params.add("group_size", group_size);
  params.add("axis", axis);
}

void Pack::infer_types(Inference& node) const {
  require(node.dtype(0) == DType::kUint8, "codes must be uint8, not {}", node.dtype(0));
  require_word_type(word_type);
  node.set_dtype(0, word_type);
}

void Pack::infer_shapes(Inference& node) const {
  Shape shape = node.shape(0);
  int64_t& size = shape[normalize_axis(packing.axis, rank_of(shape))];
  size = packing.words_for(size, word_type);
  node.set_shape(0, std::move(shape));
}

void Pack::evaluate(Evaluation& node) const {
  const std::span<const uint8_t> codes = node.input(0).values<uint8_t>();
  Tensor words = zeros(word_type, node.output_shape(0));
  const Lines lines = lines_of(node.input(0), words, packing);
  const int width = packing.group_bits();
  for (int64_t line = 0; line < lines.count(); ++line) {
    int64_t bit = 0;
    for (int64_t first = 0; first < lines.codes.length; first += packing.group_size) {
      uint64_t group = 0;
      for (int64_t i = std::min(first + packing.group_size, lines.codes.length) - 1; i >= first; --i) {
        const uint8_t code = codes[lines.code(line, i)];
        require(code < packing.radix, "the code {} is not below the radix {}", code, packing.radix);
        group = group * packing.radix + code;
      }
      for (int i = 0; i < width; ++i, ++bit) {
        words.bytes()[lines.byte(line, bit)] |= static_cast<std::byte>((group >> i & 1) << bit % 8);
      }
    }
  }
  node.set_output(0, words);
}

void Unpack::infer_types(Inference& node) {
  require_word_type(node.dtype(0));
  node.set_dtype(0, DType::kUint8);
}

void Unpack::infer_shapes(Inference& node) const {
  Shape shape = node.shape(0);
  int64_t& size = shape[normalize_axis(packing.axis, rank_of(shape))];
  const std::optional<int64_t> count = integer_from_input(node, 1);
  if (count) require(*count >= 0, "the count must not be negative, but is {}", *count);
  const int64_t codes = count.value_or(kUnknown);
  const int64_t words = packing.words_for(codes, node.dtype(0));
  require(may_equal(size, words), "{} codes take {} words, but there are {}", codes, words, size);
  size = codes;
  node.set_shape(0, std::move(shape));
}

void Unpack::evaluate(Evaluation& node) const {
  const Tensor& words = node.input(0);
  Tensor& result = node.output(0);
  const std::span<uint8_t> codes = result.values<uint8_t>();
  const Lines lines = lines_of(result, words, packing);
  const int width = packing.group_bits();
  for (int64_t line = 0; line < lines.count(); ++line) {
    int64_t bit = 0;
    for (int64_t first = 0; first < lines.codes.length; first += packing.group_size) {
      uint64_t group = 0;
      for (int i = 0; i < width; ++i, ++bit) {
        group |= (static_cast<uint64_t>(words.bytes()[lines.byte(line, bit)]) >> bit % 8 & 1) << i;
      }
      for (int64_t i = first; i < std::min(first + packing.group_size, lines.codes.length); ++i) {
        codes[lines.code(line, i)] = static_cast<uint8_t>(group % packing.radix);
        group /= packing.radix;
      }
    }
  }
}

}  // namespace infer
