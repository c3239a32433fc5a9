#include "common/base/invariant.h"

#include <stdio.h>
#include <stdlib.h>

void invariant_failed(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "pawl: internal error at %s:%d: expected %s. Please report this bug.\n",
                  file, line, condition);
    abort();
}
