#include "tests/simulation/stories/story.h"

#include "common/api/status.h"

struct sim *story_start(struct sim_options options)
{
    if (getenv("PAWL_TRACE") != NULL) options.trace = stderr;
    struct sim *sim = sim_start(options);
    SIM_RUN_UNTIL(sim, PATIENCE, sim_master(sim) != NULL && sim_is_level(sim));
    return sim;
}

struct sim_session *story_connect(struct sim *sim, uint32_t lease_ms)
{
    struct sim_session *session = sim_session_open(sim_client_start(sim, "admin"), lease_ms, 0);
    cr_assert_eq(story_wait(session->opening), PAWL_OK);
    return session;
}

enum pawl_status story_wait(struct sim_call *call)
{
    SIM_RUN_UNTIL(call->client->sim, PATIENCE, call->done);
    return call->status;
}

struct sim_call *story_ask(struct sim_session *session, enum method method, const char *path,
                           uint32_t flags, const char *contents)
{
    struct request request = {method, .path = text_of(path), .flags = flags,
                              .contents = text_bytes(text_of(contents))};
    return sim_submit(session, NULL, request, 0);
}

struct sim_handle *story_ask_lock(struct sim_session *session, const char *path, uint32_t flags,
                                  uint64_t timeout_ms)
{
    struct request open = {.path = text_of(path),
                           .flags = PAWL_READ | PAWL_WRITE | PAWL_CREATE | PAWL_PARENTS};
    struct sim_handle *handle =
        sim_handle_open(session, open, PAWL_EVENT_QUEUED | PAWL_EVENT_INVALID);
    sim_submit(session, handle, (struct request){METHOD_ACQUIRE, .flags = flags}, timeout_ms);
    return handle;
}

enum pawl_status story_set(struct sim_session *session, const char *path, const char *contents)
{
    return story_wait(story_ask(session, METHOD_SET, path, PAWL_CREATE | PAWL_PARENTS, contents));
}

const char *story_get(struct sim_session *session, const char *path)
{
    struct sim_call *call = story_ask(session, METHOD_GET, path, 0, NULL);
    if (story_wait(call) != PAWL_OK) return status_name(call->status);
    return call->result.contents.size > 0 ? (const char *)call->result.contents.data : "";
}

struct sim_handle *story_lock(struct sim_session *session, const char *path)
{
    struct sim_handle *handle = story_ask_lock(session, path, 0, 0);
    cr_assert_eq(story_wait(handle->acquiring), PAWL_OK);
    return handle;
}

enum pawl_status story_try_lock(struct sim_session *session, const char *path)
{
    return story_wait(story_ask_lock(session, path, PAWL_TRY, 0)->acquiring);
}

enum pawl_status story_release(struct sim_handle *handle)
{
    return story_wait(sim_submit(handle->session, handle, (struct request){METHOD_RELEASE}, 0));
}

enum pawl_status story_holding(struct sim_handle *handle)
{
    return client_handle_holding(handle->core, NULL, NULL,
                                 host_now_ms(&handle->session->client->host));
}

enum pawl_status story_check(struct sim_session *session, const struct sim_handle *holder)
{
    struct request request = {METHOD_CHECK, .sequencer = holder->acquiring->result.sequencer};
    return story_wait(sim_submit(session, NULL, request, 0));
}

void story_await_new_master(struct sim *sim)
{
    uint64_t epoch = referee_epoch(sim->referee);
    SIM_RUN_UNTIL(sim, PATIENCE, sim_master(sim) != NULL && sim_master(sim)->mastership > epoch);
}

struct server *story_kill_master(struct sim *sim)
{
    struct server *master = sim_master(sim);
    server_crash(master, false, NEVER);
    story_await_new_master(sim);
    return master;
}

struct server *story_follower(struct sim *sim)
{
    return sim->servers.items[sim->servers.items[0] == sim_master(sim) ? 1 : 0];
}

void story_cut(struct host *one, struct host *other)
{
    network_cut(one->network, one, other);
    network_cut(one->network, other, one);
}

bool story_replicas_agree(struct sim *sim)
{
    SIM_RUN_UNTIL(sim, PATIENCE, sim_is_level(sim));
    struct sim_call *call =
        sim_operate(sim_client_start(sim, "admin"), (struct request){METHOD_VERIFY}, 0);
    return story_wait(call) == PAWL_OK && call->result.succeeded;
}

uint64_t story_count(struct server *server, enum replica_counter counter)
{
    struct replica_statistics statistics;
    replica_statistics(server->replica, &statistics);
    return statistics.counters[counter];
}
