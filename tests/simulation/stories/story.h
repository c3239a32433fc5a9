/* tests/simulation/stories/story.h: the words of a scripted simulation. Those that return a status
 * or a value run the world until they have it. The referee checks a story as it does a seed.
 * With PAWL_TRACE set in the environment, a story prints all that happens. */
#pragma once

#include "tests/simulation/cell/sim.h"

#include <criterion/criterion.h>

#define PATIENCE (120 * SECOND)

/* A cell with a master. */
struct sim *story_start(struct sim_options options);
/* A session on a client of its own. Zero selects the default lease. */
struct sim_session *story_connect(struct sim *sim, uint32_t lease_ms);
enum pawl_status story_wait(struct sim_call *call);

/* These two only start their calls. The handle's `acquiring` is the one that waits for the lock. */
struct sim_call *story_ask(struct sim_session *session, enum method method, const char *path,
                           uint32_t flags, const char *contents);
struct sim_handle *story_ask_lock(struct sim_session *session, const char *path, uint32_t flags,
                                  uint64_t timeout_ms);

enum pawl_status story_set(struct sim_session *session, const char *path, const char *contents);
/* The contents, or the name of the status. */
const char *story_get(struct sim_session *session, const char *path);
/* Waits for it, and fails the test if it is refused. */
struct sim_handle *story_lock(struct sim_session *session, const char *path);
enum pawl_status story_try_lock(struct sim_session *session, const char *path);
enum pawl_status story_release(struct sim_handle *handle);
enum pawl_status story_holding(struct sim_handle *handle);
/* Asks the cell about the sequencer that `holder` was granted. */
enum pawl_status story_check(struct sim_session *session, const struct sim_handle *holder);

/* Returns once a master of an epoch after the present one serves. */
void story_await_new_master(struct sim *sim);
/* Returns the one that died; it stays down. */
struct server *story_kill_master(struct sim *sim);
struct server *story_follower(struct sim *sim);
void story_cut(struct host *one, struct host *other);
/* Waits for every replica to catch up, and says whether their checksums agree. */
bool story_replicas_agree(struct sim *sim);
uint64_t story_count(struct server *server, enum replica_counter counter);
