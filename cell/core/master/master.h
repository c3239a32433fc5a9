/* cell/core/master/master.h: what the master does for clients during one epoch. It turns their
 * changes into batches, answers their reads behind a read barrier, times leases and lock-delays,
 * feeds watches and invalidates caches. None of its state is replicated: the replica makes a master
 * when its epoch begins, and frees it when the epoch ends.
 *
 * It knows nothing of Paxos: the replica pulls batches and barriers from it, and reports back. It
 * writes to connections and asks for them to be closed, but never frees one. The runtime's time
 * must be read after the input that it comes with. No I/O; one thread only. */
#pragma once

#include "cell/core/master/context.h"

struct master;

/* This replica's epoch entry has applied. `context` is copied. */
struct master *master_create(const struct master_context *context, uint64_t epoch);
/* Takes over some of the sessions, and returns true once it has them all. Until then, give it no
 * request, batch or turn. Doing it all at once could keep a master silent until it was deposed. */
bool master_take_over(struct master *master);
/* Closes the connections that have used the epoch. Call it before applying anything of a later
 * epoch. It takes NULL. */
void master_destroy(struct master *master);

/* These four are the frontend's events. A request is of any class but CLASS_CALL. */
void master_on_request(struct master *master, struct client_connection *connection,
                       const struct rpc_message *message, const struct request *request);
bool master_wants_input(const struct master *master, const struct client_connection *connection);
void master_on_room(struct master *master);
void master_on_closed(struct master *master, struct client_connection *connection);

/* As machine_apply, and answers clients. It must be given its own batches, each once, in order. */
bool master_apply(struct master *master, struct bytes batch);
/* The replica did not run for that long, so renewals may be waiting unread. */
void master_on_stall(struct master *master, uint64_t stalled_ms);
/* Puts in the log what each voter can hold. Only from cell version 2. */
void master_enter_budget(struct master *master, voter_budget_array voters);
/* Puts in the log when a backup was stored. Only from cell version 2. */
void master_enter_backup(struct master *master, uint64_t stored_ms);
/* How much longer a restore keeps all locks frozen; zero if it does not. */
uint32_t master_freeze_left_ms(const struct master *master);

/* Each turn: master_on_time, then batches and a barrier as wanted, master_flush, master_check. */

/* Enters what is due or no longer blocked. Renewals that arrived in the last `input_delay_ms` may
 * be unread. `paced` says that the log is being slowed down for a follower. */
void master_on_time(struct master *master, uint64_t input_delay_ms, bool paced);
bool master_has_batch(const struct master *master);
/* The caller must propose it at once. It lasts until the next is taken. */
struct bytes master_take_batch(struct master *master);
/* The caller starts a barrier when one is wanted, and gives it a higher number than the last. Later
 * it reports the highest that a majority has confirmed, with all that was chosen before applied. */
bool master_wants_barrier(const struct master *master);
void master_on_barrier_started(struct master *master, uint64_t number);
void master_on_barrier_confirmed(struct master *master, uint64_t number);
/* Answers what can now be answered, and feeds watches, for a bounded time. */
void master_flush(struct master *master);
/* Stops the process if the master's state contradicts itself. It checks the totals and one session,
 * the next each time, so it is cheap enough for every turn. */
void master_check(struct master *master);
/* When it next needs a turn; UINT64_MAX for never. It may be in the past. */
uint64_t master_deadline_ms(const struct master *master);
