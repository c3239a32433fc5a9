/* tools/pawl/data/obstacles.h: what stands in an import's way. They are named on standard error as
 * they are found, so that one run shows all that has to be mended. Zeroed, there are none. */
#pragma once

#include <stdint.h>

struct obstacles {
    uint64_t count;
    int status; /* The exit status that goes with the first. */
};

/* Past the first hundred, it only counts. */
__attribute__((format(printf, 3, 4))) void obstacles_add(struct obstacles *obstacles, int status,
                                                         const char *format, ...);
