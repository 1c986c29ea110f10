#pragma once

#include "tests/support/harness.h"

// OpenVINO rewrites a model again, so layers that are right alone may be wrong together.
namespace infer::test {

inline const SessionOptions kOv = {.backend = "ov", .threads = 1};

void check_on_ov(const GraphBuilder& built, Tolerance allowed = {});

/// The first shapes get a static model, so a larger batch goes ahead. Does nothing if the graph cannot take one.
void check_with_open_sizes(GraphBuilder built, Tolerance allowed);

ValueId relu(GraphBuilder& g, ValueId x);

/// `queries` are [2, 4, rows, 5].
ValueId attend(GraphBuilder& g, ValueId queries);

}  // namespace infer::test
