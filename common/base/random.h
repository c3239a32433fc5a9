/* common/base/random.h: unpredictable numbers from the kernel. Only shells draw them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void random_fill(void *data, size_t size);
/* Never zero, so that zero can mean "none" in an id. */
uint64_t random_u64(void);
