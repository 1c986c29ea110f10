#pragma once

#include <cstdint>

// What the loader refuses to go past. docs/limits.md lists these.
namespace infer::onnx_import {

inline constexpr int kMaxGraphDepth = 30;
inline constexpr int kMaxFunctionDepth = 64;
inline constexpr int64_t kMaxInlinedNodes = 1'000'000;
inline constexpr int64_t kMaxInlinedMebibytes = 512;

inline constexpr int64_t kNewestOpset = 29;
inline constexpr int64_t kNewestMlOpset = 5;

}  // namespace infer::onnx_import
