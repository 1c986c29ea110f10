#pragma once

#include "passes/rewriter.h"

// The rewrites, one to a file. pipeline.cc gives their order.
namespace infer {}  // namespace infer
