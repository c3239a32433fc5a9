/* sessions/leases.h: the master's timing of sessions' leases. It is not replicated: a new master
 * grants each session a full one. Lengthening a lease is always safe, and nothing here shortens
 * one. Time that the master spent stalled does not count, since no renewal could reach it then.
 * Both structs start zeroed. */
#pragma once

#include "common/base/deadlines.h"

struct lease {
    struct deadline end; /* On the clock that leaves stalls out. */
};

struct leases {
    struct deadlines ends;
    uint64_t stalled_ms;
    uint64_t held_until_ms; /* Nothing lapses before this. */
};

void lease_start(struct leases *leases, struct lease *lease, uint32_t length_ms, uint64_t now_ms);
/* False once it has been taken as lapsed, or cancelled: that is final. */
bool lease_renew(struct leases *leases, struct lease *lease, uint32_t length_ms, uint64_t now_ms);
void lease_cancel(struct leases *leases, struct lease *lease);
uint64_t lease_left_ms(const struct leases *leases, const struct lease *lease, uint64_t now_ms);

void leases_on_stall(struct leases *leases, uint64_t stalled_ms, uint64_t now_ms);
/* Lets none lapse before then. */
void leases_hold_until(struct leases *leases, uint64_t time_ms);
/* One that has run out, or NULL. */
struct lease *leases_take_lapsed(struct leases *leases, uint64_t now_ms);
/* When the next runs out; UINT64_MAX if none will. */
uint64_t leases_next_ms(const struct leases *leases);
