#include "client/core/locator/timeouts.h"

static uint64_t grow(uint64_t first_ms, unsigned factor, size_t times, uint64_t longest_ms)
{
    while (times-- > 0 && first_ms < longest_ms) first_ms *= factor;
    return MIN(first_ms, longest_ms);
}

/* A waiting caller gets fixed, short times. An idle client takes a share of its lease instead:
 * thousands that all dialled whenever the master was a little late would bring the cell down. */
uint64_t locator_timeout_ms(const struct locator_timeouts *timeouts, enum locator_timeout which,
                            bool idle, size_t tries)
{
    uint64_t lease_ms = timeouts->lease_ms;
    uint64_t spare_ms = idle ? lease_ms : 0;
    switch (which) {
    case TIMEOUT_QUIET:
        return MAX(250, spare_ms / 12);
    case TIMEOUT_SILENCE:
        return MAX(MIN(2000, lease_ms / 2), spare_ms / 3);
    case TIMEOUT_RESCUE:
        return lease_ms / 2;
    case TIMEOUT_REFRESH:
        return 1000;
    case TIMEOUT_DIAL:
        /* Dialling again joins the back of a busy replica's queue. If every client gave up before
         * it reached the front, the replica would finish no handshake at all. */
        return MAX(MAX(2000, lease_ms / 2), spare_ms * 3 / 4) << MIN(tries, 2);
    case TIMEOUT_WIDEN:
        /* Without the growth, a waiting crowd would multiply the handshakes that delay it. */
        return grow(MAX(100, spare_ms / 4), 3, tries, MAX(100, lease_ms / 3));
    case TIMEOUT_LISTEN:
        return MAX(1000, spare_ms / 4);
    case TIMEOUT_ANSWER:
        return 2000;
    case TIMEOUT_WITNESS:
        return spare_ms / 3;
    case TIMEOUT_REDIAL:
        return grow(5, 2, tries - 1, 1000);
    case TIMEOUT_IDLE_REDIAL:
        return spare_ms / 4;
    case TIMEOUT_LINGER:
        return 5000;
    case TIMEOUT_STANDBY:
        return 2000; /* A short command has ended by then. */
    case TIMEOUT_STANDBY_SPREAD:
        return 60000;
    case TIMEOUT_STANDBY_LISTEN:
        return 5000;
    }
    return 0;
}

uint64_t locator_back_off(struct client_runtime *runtime, uint64_t least_ms, uint64_t most_ms)
{
    return runtime->now_ms + least_ms + client_random(runtime) % (most_ms - least_ms + 1);
}
