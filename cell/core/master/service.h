/* cell/core/master/service.h: what a replica does for clients' sessions. On any replica it admits
 * clients; on the master it also turns their changes into batches, answers their reads after a
 * confirming round, times leases and lock-delays, feeds watches and invalidates caches. None of its
 * state is replicated, and what belongs to an epoch is dropped when that ends.
 *
 * It knows nothing of Paxos: the replica pulls batches and rounds from it and reports back. It
 * writes to connections and asks for them to be closed, but never frees one. `now_ms` never goes
 * back, and is read after the input that it comes with. No I/O; one thread only. */
#pragma once

#include "cell/core/frontend/frontend.h"
#include "cell/core/machine/machine.h"
#include "common/wire/rpc.h"
#include "handles/handles.h"

struct service;

struct service_settings {
    size_t batch_bytes;    /* A batch ends once it passes this; zero for the default, as below. */
    uint32_t sweep_budget; /* Items in one step of a clean-up, or of a take-over. */
};

/* Counters since the start, and present sizes. */
struct service_statistics {
    uint64_t changes;
    uint64_t reads;
    uint64_t keepalives;
    uint64_t replayed_results;
    uint64_t sessions_created;
    uint64_t sessions_expired;
    uint64_t sweep_steps;
    uint64_t lock_grants;
    uint64_t lock_waits;
    uint64_t invalidations;
    uint64_t held_changes; /* Those that waited for an invalidation. */
    uint64_t watches_behind;
    uint64_t watches;
    uint64_t quota_use_percent; /* The fullest quota of any principal. */
    /* Requests answered within 2^i ms of their arrival; the last takes the rest. Not cumulative. */
    uint64_t latency_counts[16];
    uint64_t latency_sum_ms;
};

struct service *service_create(const struct service_settings *settings, struct machine *machine,
                               struct frontend *frontend);
/* After every connection has been reported closed. */
void service_destroy(struct service *service);
/* A snapshot replaced the state. Never called on a master. */
void service_set_machine(struct service *service, struct machine *machine);
/* The cell version as of the last slot applied. `outdated` names, for refusals, the replicas that
 * keep it from rising. Call it before the first batch, and whenever either has changed. */
void service_set_cell_version(struct service *service, uint32_t cell_version, const char *outdated);
struct service_statistics service_statistics(const struct service *service);

/* How much longer a restore keeps all locks frozen; zero if it does not. Only on the master. */
uint32_t service_freeze_left_ms(const struct service *service);

/* For any connection, admitted or not, just before it is freed. */
void service_on_closed(struct service *service, struct client_connection *client);
/* Some client that was congested may now have room. */
void service_on_room(struct service *service);
/* A request of any class but CLASS_CALL, decoded and not yet validated, from an admitted client.
 * Only on the master. */
void service_on_request(struct service *service, struct client_connection *client,
                        const struct rpc_message *message, const struct request *request,
                        uint64_t now_ms);
/* Whether to go on reading from it. Ask after its input, and while it is paused, once a turn. */
bool service_wants_input(const struct service *service, const struct client_connection *client);

/* This replica's epoch entry has applied. Sessions are taken over a few at a time, or a master with
 * very many would be deposed for its silence: call it, and apply no batch, until it returns true.
 */
bool service_begin(struct service *service, uint64_t epoch, uint64_t now_ms);
/* It is master no longer, which closes the connections that have used the epoch. Call it before
 * applying anything of a later epoch, even if the beginning is unfinished. */
void service_end(struct service *service);
/* Applies a chosen batch that is not void, on any replica; as machine_apply. On a master these are
 * its own batches, each once and in order. */
bool service_apply(struct service *service, struct bytes batch, uint64_t now_ms);

/* Each turn: service_on_time, then batches and a round as wanted, then service_flush. */

/* Renewals that arrived within this long may be unread. */
void service_set_input_delay(struct service *service, uint64_t delay_ms);
/* While the log is slowed for a follower, each session may have only a little in it at a time. */
void service_set_paced(struct service *service, bool paced);
/* The replica did not run for a while, so input may be waiting: expire nobody until it has. */
void service_on_stall(struct service *service, uint64_t stalled_ms, uint64_t now_ms);
/* Puts in the log what each voter can hold. Only on the master, from cell version 2. */
void service_enter_budget(struct service *service, voter_budget_array voters);
void service_on_members_changed(struct service *service);
void service_on_time(struct service *service, uint64_t now_ms);
/* The next batch, which the caller must propose at once; it lasts until the next call. */
bool service_has_batch(const struct service *service);
struct bytes service_take_batch(struct service *service, uint64_t wall_ms);
/* Rounds are numbered upward from 1. The caller starts one when it is wanted and it can, and later
 * reports the highest that a majority has confirmed with all chosen before it applied. */
bool service_wants_round(const struct service *service);
void service_on_round_started(struct service *service, uint64_t round);
void service_on_round_confirmed(struct service *service, uint64_t round);
/* Answers what can now be answered, and feeds watches, for a bounded time. */
void service_flush(struct service *service, uint64_t now_ms);
/* When it next needs a turn: zero for at once, UINT64_MAX for never. */
uint64_t service_deadline_ms(const struct service *service);
