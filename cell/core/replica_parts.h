/* cell/core/replica_parts.h: the parts of a replica, from the lowest up. Only the files beside this
 * one know them all: replica.c hands each event to its part, and turn.c runs them in order. */
#pragma once

#include "cell/core/admin/admin.h"
#include "cell/core/replica.h"

enum shutdown_step {
    SHUTDOWN_NONE,
    SHUTDOWN_ASKED,
    SHUTDOWN_HANDING_OVER,
    SHUTDOWN_SAVING,
};

struct replica {
    struct replica_settings settings;
    uint64_t seed;

    struct runtime runtime;
    struct connections connections;
    struct replica_state state;
    /* These are made at the start, once the state has loaded. */
    struct storage storage;
    struct peers peers;
    struct frontend frontend;
    struct master *master; /* NULL unless it is master. It serves once it has taken over. */
    struct admin admin;

    uint64_t mastership;         /* The epoch in which Paxos has made it master, or zero. */
    uint64_t confirmed_barrier;  /* The last read barrier that the master has been told of. */
    struct version_gate version; /* As of the last slot applied. */
    uint32_t member_changes;     /* Applied since the start. */
    uint64_t input_delay_ms;     /* Input that arrived within this long may be unread. */
    struct master_statistics served;
    enum shutdown_step shutdown;
    uint64_t shutdown_deadline_ms;
};

/* Every call from the shell starts here, so that a stall is taken off the lease clock before any
 * lease is renewed by that clock. */
void replica_set_time(struct replica *replica, uint64_t now_ms);
/* Has the part that owns the connection free it. */
void replica_free_connection(struct replica *replica, struct connection *connection);
