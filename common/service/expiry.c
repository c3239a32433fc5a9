#include "common/service/expiry.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/net/certificates.h"

#include <inttypes.h>

enum {
    WARNING_DAYS = 30
};

void expiry_warn(const char *what, uint64_t expires_s, const char *remedy)
{
    uint64_t now_s = clock_wall_ms() / 1000;
    if (expires_s < now_s)
        log_error("%s has expired, so no new connection succeeds; %s", what, remedy);
    else if (expires_s - now_s < WARNING_DAYS * SECONDS_PER_DAY)
        log_warning("%s expires within %" PRIu64 " day(s); %s", what,
                    (expires_s - now_s) / SECONDS_PER_DAY + 1, remedy);
}
