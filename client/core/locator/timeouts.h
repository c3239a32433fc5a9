/* client/core/locator/timeouts.h: the locator's timeouts, and the reason for
 * each. They trade the time to find a new master against handshakes, which cost a replica as much
 * as hundreds of requests and which all clients ask for in the same instant. */
#pragma once

#include "client/core/base/runtime.h"

enum locator_timeout {
    TIMEOUT_QUIET,          /* The master owes an answer this long: ask other replicas too. */
    TIMEOUT_SILENCE,        /* The master ignores even a locate this long: drop its link. */
    TIMEOUT_RESCUE,         /* The most time that is spent on one link that may be dead. */
    TIMEOUT_REFRESH,        /* How often a busy link to the master is asked for a view. */
    TIMEOUT_DIAL,           /* For the handshake and hello. Grows with `tries`. */
    TIMEOUT_WIDEN,          /* Before one more replica is asked. Grows with `tries`. */
    TIMEOUT_LISTEN,         /* How long a replica may hold a search's locate. */
    TIMEOUT_ANSWER,         /* The least time that it then has to answer. */
    TIMEOUT_WITNESS,        /* How long a follower's word for a master we cannot reach is good. */
    TIMEOUT_REDIAL,         /* Before an address that has failed `tries` times is dialled again. */
    TIMEOUT_IDLE_REDIAL,    /* Added to that while another replica is linked. */
    TIMEOUT_LINGER,         /* How long spare links outlast a search. */
    TIMEOUT_STANDBY,        /* Before the heir is dialled. */
    TIMEOUT_STANDBY_SPREAD, /* The longest that this becomes in a crowd. */
    TIMEOUT_STANDBY_LISTEN, /* How long the heir may hold a locate. */
};

struct locator_timeouts {
    uint32_t lease_ms; /* The shortest that any of the client's sessions has had. */
};

/* `idle` says that no caller is waiting, so that only leases are at stake. */
uint64_t locator_timeout_ms(const struct locator_timeouts *timeouts, enum locator_timeout which,
                            bool idle, size_t tries);
/* When to dial after a failure that many clients may have shared: a random time from `least_ms` to
 * `most_ms` from now, so that they do not all dial together. */
uint64_t locator_back_off(struct client_runtime *runtime, uint64_t least_ms, uint64_t most_ms);
