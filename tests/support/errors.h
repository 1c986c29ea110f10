#pragma once

#include <doctest/doctest.h>

#include "infer/error.h"

/// Checks that an expression throws an Error whose message holds `words`.
#define CHECK_REFUSED(expression, words) CHECK_THROWS_WITH_AS(expression, doctest::Contains(words), ::infer::Error)
