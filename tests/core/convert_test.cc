#include "core/convert.h"

#include <doctest/doctest.h>

#include <cmath>

#include "core/limits.h"
#include "core/shape.h"
#include "tests/support/errors.h"

namespace infer::test {

TEST_CASE("every pattern of a small float type survives decoding and encoding") {
  using enum DType;
  for (const DType dtype : {kFloat16, kBfloat16, kFloat8E4M3Fn, kFloat8E4M3Fnuz, kFloat8E5M2, kFloat8E5M2Fnuz,
                            kFloat8E8M0, kFloat6E2M3, kFloat6E3M2, kFloat4E2M1}) {
    int changed = 0;
    for (uint32_t pattern = 0; pattern < 1U << bits(dtype); ++pattern) {
      const float value = decode_small_float(dtype, pattern);
      changed += !std::isnan(value) && encode_small_float(dtype, value, Overflow::kToNonFinite) != pattern ? 1 : 0;
    }
    CHECK_MESSAGE(changed == 0, name(dtype));
  }
}

TEST_CASE("small floats round ties to even and overflow as their type says") {
  CHECK(encode_small_float(DType::kFloat16, 1 + 0x1p-11) == 0x3C00);
  CHECK(encode_small_float(DType::kFloat16, 1 + 0x3p-11) == 0x3C02);
  CHECK(encode_small_float(DType::kFloat16, 65520) == 0x7C00);
  CHECK(encode_small_float(DType::kFloat16, 0x1p-24) == 1);
  CHECK(decode_small_float(DType::kFloat8E4M3Fn, encode_small_float(DType::kFloat8E4M3Fn, 1e6)) == 448);
  CHECK(encode_small_float(DType::kFloat8E4M3Fn, 1e6, Overflow::kToNonFinite) == 0x7F);
}

TEST_CASE("packed integers keep their neighbours, and wrap") {
  const Tensor packed = from_vector<int64_t>(DType::kInt4, {5}, {-8, 7, -1, 9, 3});
  CHECK(packed.byte_size() == 3);
  CHECK(to_vector<int64_t>(packed) == std::vector<int64_t>{-8, 7, -1, -7, 3});
}

TEST_CASE("size arithmetic refuses to overflow") {
  CHECK_REFUSED(element_count(Shape{int64_t{1} << 32, int64_t{1} << 32}), "overflows");
  CHECK_REFUSED(Tensor(DType::kFloat32, {int64_t{1} << 50}), "memory limit");
  CHECK_REFUSED(broadcast_shapes(Shape{2, 3}, Shape{4}), "do not broadcast");
  CHECK(broadcast_shapes(Shape{kUnknown, 1, kUnknown}, Shape{5, kUnknown, 1}) == Shape{5, kUnknown, kUnknown});
}

TEST_CASE("copies of a string count towards the memory limit") {
  const Tensor text = Tensor::of<std::string>({1}, {std::string(1000, 'a')});
  const ScopedLimits limits(10'000, 0);
  const auto repeat = [&](int64_t count) {
    Tensor copies(DType::kString, {count});
    for (int64_t index = 0; index < count; ++index) copy_elements(text, 0, copies, index);
  };
  for (int turn = 0; turn < 3; ++turn) CHECK_NOTHROW(repeat(10));
  CHECK_REFUSED(repeat(11), "memory limit");
}

}  // namespace infer::test
