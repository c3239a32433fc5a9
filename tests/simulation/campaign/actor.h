/* tests/simulation/campaign/actor.h: one user of one session at a time, and the things it can do.
 */
#pragma once

#include "tests/simulation/cell/sim.h"

#define MAX_ACTIONS 48

/* What it takes to resume a session. */
struct session_key {
    uint64_t id;
    struct bytes secret;
    const char *principal;
};

/* What the actors of one seed have in common. */
struct habits {
    unsigned weights[MAX_ACTIONS];
    unsigned impatience_percent;
    unsigned cache_percent;
    unsigned rashness_percent; /* Of calls that the cell's version lacks, those that are made. */
    unsigned secret_percent;
    unsigned on_request_percent;
    unsigned in_order_percent;
    unsigned list_percent; /* Of nodes that are made with an ACL list. */
    uint64_t paths;        /* At most so many of the usual ones are in use. */
    uint64_t locks;
    bool bulky; /* Contents are large enough to congest links and pause watches. */

    /* Passed from one actor to another, as programs do. They may be out of date. */
    struct text sequencers[4];
    struct session_key keys[6];
    uint64_t revision;
    uint64_t contents_written;
};

struct actor {
    struct sim *sim;
    struct world *world;
    struct habits *habits;
    struct sim_client *client;
    struct sim_session *session;
    unsigned window; /* Calls that it has under way at most, waits aside. */
    unsigned under_way;
    uint64_t due;
    uint64_t renewal_due;
    struct session_key wanted; /* What it resumes next, if anything. */
    const char *caller;        /* Whom its next session is for; NULL for its own principal. */
    bool only_reads;
    bool paused; /* Then it follows no call up with another. */
};

/* actor.c: what all actions draw on. */
bool chance(const struct actor *actor, unsigned percent);
uint32_t perhaps(const struct actor *actor, unsigned percent, uint32_t flags);
bool tries_version_2(const struct actor *actor);
struct text any_path(const struct actor *actor);
struct text any_directory(const struct actor *actor);
uint64_t any_past_revision(const struct actor *actor);
/* No two are alike, so that a stale one cannot pass for a fresh one. */
struct bytes new_contents(const struct actor *actor);
/* Returns whether the call succeeded and may be followed up. */
bool note_end(struct sim_call *call);
struct sim_call *track(struct actor *actor, struct sim_call *call);
struct sim_call *submit(struct actor *actor, struct sim_handle *handle, struct request request);

/* ported.c: the calls that programs from other services need. They are of cell version 2. */
void ported_create(struct actor *actor);
void ported_race_a_lapse(struct actor *actor);
void ported_watch_names(struct actor *actor);
void ported_create_in_sequence(struct actor *actor);
void ported_write_if_unchanged(struct actor *actor);
void ported_transact(struct actor *actor);
void ported_read(struct actor *actor);
void ported_set_list(struct actor *actor);
void ported_identify(struct actor *actor);
void ported_set_counters(struct actor *actor);

/* tenancy.c: how an actor gets and keeps a session. */
void tenancy_open(struct actor *actor);
/* Leaves its session, to resume that or another actor's. */
void tenancy_move(struct actor *actor);
void tenancy_act_for_another(struct actor *actor);
/* Renews a session that needs asking, and returns when it next will. */
uint64_t tenancy_renew(struct actor *actor);

/* queues.c */
void queues_put(struct actor *actor);
void queues_take(struct actor *actor);
void queues_line_up(struct actor *actor);

/* actions.c */
/* Draws whatever the flags leave open. */
struct sim_handle *actions_open(struct actor *actor, struct text path, uint32_t flags);
void actions_choose_habits(struct world *world, struct habits *habits);
/* Starts one drawn thing, if it can. */
void actions_take(struct actor *actor);
