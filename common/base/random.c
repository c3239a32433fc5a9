#include "common/base/random.h"

#include "common/base/invariant.h"

#include <errno.h>
#include <sys/random.h>

void random_fill(void *data, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t count = getrandom((uint8_t *)data + filled, size - filled, 0);
        INVARIANT(count > 0 || errno == EINTR);
        if (count > 0) filled += (size_t)count;
    }
}

uint64_t random_u64(void)
{
    uint64_t value = 0;
    while (value == 0) random_fill(&value, sizeof value);
    return value;
}
