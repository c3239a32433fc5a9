/* Stands in for Criterion, so that the fuzzers can use the unit tests' rig outside its runner. */
#pragma once

#include "common/base/invariant.h"

#include <stdlib.h>

#define cr_assert(condition) INVARIANT(condition)
#define cr_assert_eq(left, right, ...) INVARIANT((left) == (right))
#define cr_assert_lt(left, right) INVARIANT((left) < (right))
#define cr_assert_null(pointer) INVARIANT((pointer) == NULL)
#define cr_assert_fail(message) INVARIANT(!(message))
