/* sessions/leases.h: the master's timing of sessions' leases. It is not replicated: a new master
 * grants each session a full one. Lengthening a lease is always safe, and nothing here shortens
 * one. Time that the master spent paused does not count, since no renewal could reach it then.
 * Both structs start zeroed. */
#pragma once

#include "common/base/deadlines.h"

struct lease {
    struct deadline end; /* In running time: the owner's clock less `paused_ms`. */
};

struct leases {
    struct deadlines ends;
    uint64_t paused_ms;         /* All the master's pauses together. */
    uint64_t deferred_until_ms; /* Nothing lapses before this. */
};

void lease_start(struct leases *leases, struct lease *lease, uint32_t length_ms, uint64_t now_ms);
/* False if the lease has been cancelled or taken as lapsed. It can never be renewed after that. */
bool lease_renew(struct leases *leases, struct lease *lease, uint32_t length_ms, uint64_t now_ms);
void lease_cancel(struct leases *leases, struct lease *lease);
uint64_t lease_left_ms(const struct leases *leases, const struct lease *lease, uint64_t now_ms);

/* The master's process did not run for that long. */
void leases_on_pause(struct leases *leases, uint64_t paused_ms, uint64_t now_ms);
/* No lease lapses before that time. */
void leases_defer_lapses(struct leases *leases, uint64_t time_ms);
/* Removes and returns a lease that has run out, or NULL. */
struct lease *leases_take_lapsed(struct leases *leases, uint64_t now_ms);
/* When the next lease runs out; UINT64_MAX if none will. */
uint64_t leases_next_ms(const struct leases *leases);
