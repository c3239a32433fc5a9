/* client/core/locator/timeouts.h: every length of time that the locator uses, and the reason for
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
    TIMEOUT_IDLE_REDIAL,    /* Added to the back-off while another replica is linked. */
    TIMEOUT_LINGER,         /* How long spare links outlast a search. */
    TIMEOUT_STANDBY,        /* Before the heir is dialled. */
    TIMEOUT_STANDBY_SPREAD, /* The most that is added to that, at random, in a crowd. */
    TIMEOUT_STANDBY_LISTEN, /* How long the heir may hold a locate. */
};

struct locator_timeouts {
    uint32_t lease_ms; /* The shortest that any of the client's sessions has had. */
};

/* `idle` says that no caller is waiting, so that only leases are at stake. */
uint64_t locator_timeout_ms(const struct locator_timeouts *timeouts, enum locator_timeout which,
                            bool idle, size_t tries);
/* The pause before an address that has failed `failures` times in a row is dialled again. */
uint64_t locator_backoff_ms(struct client_runtime *runtime, uint32_t failures, bool refused);
