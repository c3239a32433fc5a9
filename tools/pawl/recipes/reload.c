#include "tools/pawl/recipes/reload.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/recipes.h"
#include "tools/pawl/run/job.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MENTION_MS = 10000,
    /* With --follow and no --exec-timeout, a line this old is stopped for a newer version. */
    GIVE_WAY_MS = 30000
};

struct reload {
    struct invocation *call;
    uint64_t revision;
    uint64_t mention_ms; /* NEVER once it has been mentioned. */
    uint64_t look_ms;    /* When to start the lookout; NEVER once that is done. */
    uint64_t timeout_ms;

    /* The lookout is a thread that waits for a newer version. Its agent is NULL if there is none.
     */
    struct pawl_agent *agent;
    pthread_t lookout;
    atomic_bool is_outdated;
};

static void *await_newer_version(void *context)
{
    struct reload *reload = context;
    struct pawl_set *version;
    reload->is_outdated = pawl_fetch_next(reload->agent, reload->call->operands[0],
                                          reload->revision, NULL, &version) == PAWL_OK;
    pawl_set_free(version);
    signals_wake();
    return NULL;
}

static void start_lookout(struct reload *reload)
{
    struct pawl_client *client;
    struct pawl_session_options options = recipe_session_options(reload->call);
    if (connect_client(reload->call, &client) != EXIT_DONE ||
        report_status(pawl_agent_open(client, &options, &reload->agent)) != EXIT_DONE)
        return;
    int error = pthread_create(&reload->lookout, NULL, await_newer_version, reload);
    if (error == 0) return;
    report_note("cannot look for a newer version while --exec runs: %s", strerror(error));
    pawl_agent_close(reload->agent);
    reload->agent = NULL;
}

static void end_lookout(struct reload *reload)
{
    if (reload->agent == NULL) return;
    pawl_agent_poison(reload->agent);
    pthread_join(reload->lookout, NULL);
    pawl_agent_close(reload->agent);
}

static struct job_permit review(void *context, enum job_phase phase)
{
    (void)phase;
    struct reload *reload = context;
    uint64_t now_ms = clock_now_ms();
    if (now_ms >= reload->mention_ms) {
        reload->mention_ms = NEVER;
        report_note("revision %" PRIu64 " is in place, and --exec is still running after %s",
                    reload->revision, age_words(MENTION_MS).text);
    }
    if (now_ms >= reload->look_ms) {
        reload->look_ms = NEVER;
        start_lookout(reload);
    }
    struct job_permit permit = PERMIT_FOR_EVER;
    permit.revoked = reload->is_outdated;
    permit.deadline.stop_at_ms = reload->timeout_ms;
    permit.review_ms = MIN(reload->mention_ms, reload->look_ms);
    return permit;
}

static int report_result(const struct reload *reload, struct job_result result)
{
    if (result.ending == CHILD_STOPPED)
        return report(EXIT_NO, "revision %" PRIu64 " is in place, but --exec was stopped: %s",
                      reload->revision,
                      reload->is_outdated
                          ? "it was holding a newer version back; --exec-timeout gives it longer"
                          : "it ran for longer than --exec-timeout");
    if (result.status == EXIT_DONE) return EXIT_DONE;
    return report(result.status,
                  "revision %" PRIu64 " is in place, but --exec failed with status %d",
                  reload->revision, result.status);
}

int reload_run(struct invocation *call, uint64_t revision)
{
    uint64_t now_ms = clock_now_ms();
    bool gives_way = option_given(call, "follow") && !option_given(call, "exec-timeout");
    struct reload reload = {
        .call = call,
        .revision = revision,
        .mention_ms = now_ms + MENTION_MS,
        .look_ms = gives_way ? now_ms + GIVE_WAY_MS : NEVER,
        .timeout_ms = later_by(now_ms, option_number(call, "exec-timeout", NEVER)),
    };
    char *program[] = {"/bin/sh", "-c", (char *)option_text(call, "exec"), NULL};
    char *environment[] = {memory_format("PAWL_REVISION=%" PRIu64, revision), NULL};
    signals_catch();
    struct job_result result = job_run(&(struct command_job){
        .plan = {program, environment, NULL, CHILD_INDEPENDENT, DEFAULT_KILL_AFTER_MS},
        .stops_on_sigterm = true,
        .stops_on_sigint = true,
        .review = review,
        .context = &reload,
    });
    end_lookout(&reload);
    free(environment[0]);
    if (result.interruption != 0) signals_die_by(result.interruption);
    if (result.ending == CHILD_CANCELLED) signals_die_by(result.exit_signal);
    signals_restore();
    return report_result(&reload, result);
}
